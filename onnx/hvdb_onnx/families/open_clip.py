"""open_clip checkpoints as towers, rearranged to do less work for the same result."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import open_clip
import torch
from open_clip.pretrained import download_pretrained_from_hf
from open_clip.transformer import QuickGELU, ResidualAttentionBlock, VisionTransformer
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
from torch import Tensor, nn
from torch.nn.functional import normalize

from hvdb.errors import ModelError, suggest
from hvdb.media import Preprocess
from hvdb.training import hub
from hvdb.training.towers import TextTower, Towers
from hvdb_onnx.families.layers import attend, embed_patches
from hvdb_onnx.presets import preset_of


def _finish_block(block: Any, tokens: Tensor, attended: Tensor) -> Tensor:
    """A block's own forward splits its attention weights at run time, so they cannot be quantised."""
    tokens = tokens + block.ls_1(attended)
    result: Tensor = tokens + block.ls_2(block.mlp(block.ln_2(tokens)))
    return result


class _Images(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        return normalize(self.model.encode_image(pixels), dim=-1)


class _ClassTokenImages(nn.Module):
    """A plain ViT, in whose last block only the class token is computed: nothing reads the others."""

    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.visual = visual

    def forward(self, pixels: Tensor) -> Tensor:
        visual = self.visual
        tokens = embed_patches(visual.conv1, pixels)
        tokens = torch.cat([visual.class_embedding.expand(tokens.shape[0], 1, -1), tokens], dim=1)
        tokens = visual.ln_pre(tokens + visual.positional_embedding)
        *blocks, last = visual.transformer.resblocks
        for block in blocks:
            normed = block.ln_1(tokens)
            tokens = _finish_block(block, tokens, attend(block.attn, normed, normed))
        normed = last.ln_1(tokens)
        token = _finish_block(last, tokens[:, :1], attend(last.attn, normed[:, :1], normed))
        return normalize(visual.ln_post(token[:, 0]) @ visual.proj, dim=-1)

    @staticmethod
    def suits(visual: Any) -> bool:
        return (
            type(visual) is VisionTransformer
            and visual.attn_pool is None
            and visual.pool_type == "tok"
            and type(visual.transformer.resblocks[-1]) is ResidualAttentionBlock
        )


class _Texts(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return normalize(self.model.encode_text(ids), dim=-1)


class _ShortTexts(_Texts):
    """CLIP's causal text tower at a text's real length: the padding after its end changes nothing."""

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        model, length = self.model, ids.shape[1]
        tokens = model.token_embedding(ids) + model.positional_embedding[:length]
        causal = model.attn_mask[:length, :length]
        for block in model.transformer.resblocks:
            tokens = _finish_block(block, tokens, block.attn(block.ln_1(tokens), attn_mask=causal))
        is_end = torch.arange(length) == ids.float().argmax(dim=1, keepdim=True)  # CUDA has no int64 argmax
        return normalize(model.ln_final((tokens * is_end[..., None]).sum(1)) @ model.text_projection, dim=-1)

    @staticmethod
    def suits(model: Any) -> bool:
        return (
            type(model) is open_clip.CLIP
            and type(model.transformer.resblocks[0]) is ResidualAttentionBlock
            and model.attn_mask is not None
            and model.text_pool_type == "argmax"
            and isinstance(model.text_projection, nn.Parameter)
        )


def load_towers(source: str) -> Towers:
    """`source` is `open_clip:ARCH/TAG` or a folder as open_clip saves it."""
    logging.getLogger("open_clip").setLevel(logging.CRITICAL)  # it logs each error that it also raises
    if source.startswith("open_clip:"):
        name, _, tag = source.removeprefix("open_clip:").rpartition("/")
        config = open_clip.get_pretrained_cfg(name, tag)
        if not config:
            known = ["/".join(pair) for pair in open_clip.list_pretrained()]
            raise ModelError(f"open_clip has no checkpoint {name}/{tag}.{suggest(f'{name}/{tag}', known)}")
        preset = preset_of(source)
        revision = preset.revision if preset else None
        with hub.downloading(source):
            if revision:
                weights = download_pretrained_from_hf(config["hf_hub"].rstrip("/"), revision=revision)
            else:
                weights = open_clip.download_pretrained(config)
        # Given the tag, open_clip would fetch the main branch. Given a file, it takes OpenAI's preprocessing.
        pretrained = weights if revision else tag
        quick_gelu = config.get("quick_gelu", False)
        # Without require_pretrained, missing weights give a random model and only a warning.
        model = open_clip.create_model(name, pretrained, force_quick_gelu=quick_gelu, require_pretrained=True)
    else:
        name, weights = f"local-dir:{source}", _weights_in(Path(source))
        model = open_clip.create_model(name, load_weights=False, pretrained_text=False)
        open_clip.load_checkpoint(model, weights)
    model.eval()
    is_quick_gelu = any(isinstance(module, QuickGELU) for module in model.modules())
    return Towers(
        source=source,
        licence="see the checkpoint's model card",
        weights_digest=hub.file_digest(weights) + ("+quickgelu" if is_quick_gelu else ""),
        preprocess=_preprocess(model.visual.preprocess_cfg),
        image=_ClassTokenImages(model.visual) if _ClassTokenImages.suits(model.visual) else _Images(model),
        image_reference=_Images(model),
        text=_text_tower(model, open_clip.get_tokenizer(name)),
    )


def _weights_in(folder: Path) -> str:
    """A repository may hold the same weights under several names."""
    for pattern in ("open_clip_*model", "model", "pytorch_model", "*"):
        for suffix in ("safetensors", "bin", "pth"):
            if files := sorted(folder.glob(f"{pattern}.{suffix}")):
                return str(files[0])
    raise ModelError(f"{folder} has no weights. Add open_clip_model.safetensors to it.")


def _preprocess(config: dict[str, Any]) -> Preprocess:
    sides = {config["size"]} if isinstance(config["size"], int) else set(config["size"])
    if len(sides) > 1:
        raise ModelError("Only models with a square input can be exported.")
    size = sides.pop()
    interpolation = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
    mean, std = tuple(config["mean"]), tuple(config["std"])
    return Preprocess(size, size, mean, std, config["resize_mode"], interpolation, config["fill_color"])


def _text_tower(model: Any, tokenize: Any) -> TextTower:
    def reference(texts: Sequence[str]) -> Tensor:
        return normalize(model.encode_text(tokenize(list(texts))), dim=-1)

    if isinstance(tokenize, open_clip.SimpleTokenizer):
        tokenizer, pad_id = _bpe_tokenizer(tokenize), 0
    else:
        tokenizer, pad_id = tokenize.tokenizer.backend_tokenizer, tokenize.tokenizer.pad_token_id
    is_short = _ShortTexts.suits(model)
    return TextTower(
        module=_ShortTexts(model) if is_short else _Texts(model),
        reference=reference,
        tokenizer=tokenizer,
        context_length=tokenize.context_length,
        pad_id=pad_id,
        fixed_length=not is_short,
        cleaning=tokenize.clean_fn.__name__.removeprefix("_clean_"),
    )


def _bpe_tokenizer(original: Any) -> Tokenizer:
    """open_clip's tokenizer rebuilt on `tokenizers`, since importing the original imports torch."""
    start, end = (original.decoder[token] for token in (original.sot_token_id, original.eot_token_id))
    tokenizer = Tokenizer(models.BPE(original.encoder, list(original.bpe_ranks), end_of_word_suffix="</w>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(original.pat.pattern), behavior="removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.add_special_tokens([start, end])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{start} $A {end}",
        special_tokens=[(start, original.sot_token_id), (end, original.eot_token_id)],
    )
    return tokenizer
