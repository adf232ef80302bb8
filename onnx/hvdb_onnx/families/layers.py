"""Layers of a transformer, written so that their ONNX graphs run quickly and can be quantised."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear


def embed_patches(convolution: Any, pixels: Tensor) -> Tensor:
    """A ViT's patch convolution as one matrix product. It gives images × patches × width."""
    patch_height, patch_width = convolution.kernel_size
    rows, columns = pixels.shape[2] // patch_height, pixels.shape[3] // patch_width
    covered = pixels[:, :, : rows * patch_height, : columns * patch_width]
    grid = covered.unflatten(3, (columns, patch_width)).unflatten(2, (rows, patch_height))
    patches = grid.permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)
    return linear(patches, convolution.weight.flatten(1), convolution.bias)


def fused_attention(
    queries: Tensor, keys: Tensor, values: Tensor, heads: int, *, is_causal: bool = False
) -> Tensor:
    """ONNX's own attention reads the heads where they lie, which saves splitting and transposing them."""
    return torch.onnx.ops.attention(
        queries, keys, values, q_num_heads=heads, kv_num_heads=heads, is_causal=is_causal
    )[0]


def attend(attention: Any, askers: Tensor, tokens: Tensor) -> Tensor:
    """What the askers read from the tokens, by an attention whose three projections share one matrix."""
    width, weight, bias = tokens.shape[2], attention.in_proj_weight, attention.in_proj_bias
    # Slices, since the export would leave a `chunk` to run time.
    queries = linear(askers, weight[:width], bias[:width])
    keys = linear(tokens, weight[width:-width], bias[width:-width])
    values = linear(tokens, weight[-width:], bias[-width:])
    result: Tensor = attention.out_proj(fused_attention(queries, keys, values, attention.num_heads))
    return result


def run_blocks(blocks: Any, tokens: Tensor, *, only: int | None = None, is_causal: bool = False) -> Tensor:
    """The encoder of transformers' CLIP and SigLIP.

    Args:
        blocks: Its layers.
        tokens: Its input, as items × tokens × width.
        only: The position of the one token that is read afterwards. The last block computes no other.
        is_causal: Whether a token sees only those before it. Not together with `only`.

    Returns:
        The tokens, or that one, as items × tokens × width.
    """
    for block in blocks:
        attention = block.self_attn
        normed = askers = block.layer_norm1(tokens)
        if only is not None and block is blocks[-1]:
            tokens, askers = tokens[:, only : only + 1], normed[:, only : only + 1]
        queries, keys, values = attention.q_proj(askers), attention.k_proj(normed), attention.v_proj(normed)
        attended = fused_attention(queries, keys, values, attention.num_heads, is_causal=is_causal)
        tokens = tokens + attention.out_proj(attended)
        tokens = tokens + block.mlp(block.layer_norm2(tokens))
    return tokens
