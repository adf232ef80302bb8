"""transformers' SigLIP and SigLIP 2, at a fixed resolution."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import normalize

from hvdb.errors import ModelError
from hvdb.training.towers import SentencePieces, TextTower
from hvdb_onnx.families.layers import attend, embed_patches, run_blocks

# The first generation drops punctuation. The second, with Gemma's vocabulary, only lowers the case.
_CLEANING_BY_VOCABULARY = {"tokenizer.model": "lower_only", "spiece.model": "lower_unpunctuated"}


class Images(nn.Module):
    """There is no class token: a learned probe pools all the patches."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.tower = model.vision_model

    def forward(self, pixels: Tensor) -> Tensor:
        embeddings, head = self.tower.embeddings, self.tower.head
        tokens = embed_patches(embeddings.patch_embedding, pixels) + embeddings.position_embedding.weight
        tokens = self.tower.post_layernorm(run_blocks(self.tower.encoder.layers, tokens))
        pooled = attend(head.attention, head.probe.expand(tokens.shape[0], 1, -1), tokens)[:, 0]
        return normalize(pooled + head.mlp(head.layernorm(pooled)), dim=-1)


class _Texts(nn.Module):
    """It was trained on padded texts with no mask, and reads the last position. So no text can be cut."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.tower = model.text_model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        embeddings = self.tower.embeddings
        tokens = embeddings.token_embedding(ids) + embeddings.position_embedding.weight
        last = run_blocks(self.tower.encoder.layers, tokens, only=ids.shape[1] - 1)[:, 0]
        return normalize(self.tower.head(self.tower.final_layer_norm(last)), dim=-1)


def text_tower(model: Any, tokenizer: Any, folder: Path) -> TextTower:
    """The text side of a SiglipModel, whose files are in the folder."""
    vocabulary = next((name for name in _CLEANING_BY_VOCABULARY if (folder / name).exists()), None)
    if not vocabulary:
        raise ModelError(f"{folder} has neither {' nor '.join(_CLEANING_BY_VOCABULARY)}.")
    length = model.config.text_config.max_position_embeddings

    def reference(texts: Sequence[str]) -> Tensor:
        lowered = [text.lower() for text in texts]  # as in training; SigLIP 2's tokenizer leaves it to us
        ids = tokenizer(
            lowered, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        )
        return normalize(model.get_text_features(ids["input_ids"]).pooler_output, dim=-1)

    return TextTower(
        module=_Texts(model),
        reference=reference,
        tokenizer=SentencePieces(folder / vocabulary),
        context_length=length,
        pad_id=tokenizer.pad_token_id,
        fixed_length=True,
        cleaning=_CLEANING_BY_VOCABULARY[vocabulary],
    )
