"""transformers' CLIP."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hvdb.training.towers import TextTower
from hvdb_onnx.families.layers import embed_patches, run_blocks


class Images(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.tower, self.projection = model.vision_model, model.visual_projection

    def forward(self, pixels: Tensor) -> Tensor:
        embeddings = self.tower.embeddings
        patches = embed_patches(embeddings.patch_embedding, pixels)
        tokens = torch.cat([embeddings.class_embedding.expand(patches.shape[0], 1, -1), patches], dim=1)
        tokens = self.tower.pre_layrnorm(tokens + embeddings.position_embedding.weight)
        class_token = run_blocks(self.tower.encoder.layers, tokens, only=0)[:, 0]
        return normalize(self.projection(self.tower.post_layernorm(class_token)), dim=-1)


class _Texts(nn.Module):
    """The tower is causal, so it runs at a text's real length: the padding after its end changes nothing."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.tower, self.projection = model.text_model, model.text_projection

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        embeddings, length = self.tower.embeddings, ids.shape[1]
        tokens = embeddings.token_embedding(ids) + embeddings.position_embedding.weight[:length]
        tokens = run_blocks(self.tower.encoder.layers, tokens, is_causal=True)
        is_end = torch.arange(length) == mask.sum(dim=1, keepdim=True) - 1
        end_token = (tokens * is_end[..., None]).sum(dim=1)
        return normalize(self.projection(self.tower.final_layer_norm(end_token)), dim=-1)


def text_tower(model: Any, tokenizer: Any, folder: Path) -> TextTower:
    """The text side of a CLIPModel, whose files are in the folder."""
    length = model.config.text_config.max_position_embeddings

    def reference(texts: Sequence[str]) -> Tensor:
        inputs = tokenizer(list(texts), padding=True, truncation=True, max_length=length, return_tensors="pt")
        return normalize(model.get_text_features(**inputs).pooler_output, dim=-1)

    return TextTower(_Texts(model), reference, tokenizer.backend_tokenizer, length, tokenizer.pad_token_id)
