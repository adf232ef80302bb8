"""Pretrained image networks behind one interface."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hvdb.errors import ModelError
from hvdb.media import Preprocess
from hvdb.training import hub
from hvdb.training.towers import tensor_digest

PRESETS = {
    "vit-s": "timm:vit_small_patch16_224.augreg_in21k",
    "deit-s": "timm:deit_small_distilled_patch16_224.fb_in1k",
    "dino": "timm:vit_small_patch16_224.dino",
    "dino-8": "timm:vit_small_patch8_224.dino",
    "dinov2": hub.DINOV2_SMALL,
}


class Backbone(nn.Module, ABC):
    """Maps normalised pixels to `width` features: the class token, or what stands for it."""

    source: str
    licence: str
    digest: str
    width: int
    preprocess: Preprocess

    @abstractmethod
    def layered(self, pixels: Tensor) -> Tensor:
        """The usual features, joined with the mean patch at full, a quarter and half of the depth.

        The early blocks carry the colour.
        """

    @abstractmethod
    def freeze_patch_embedding(self) -> None: ...


class TimmBackbone(Backbone):
    def __init__(self, name: str, size: int | None) -> None:
        import timm

        super().__init__()
        network: Any = timm.create_model(name, pretrained=True, num_classes=0)
        self.network, config = network, network.pretrained_cfg
        self.source, self.licence = f"timm:{name}", config.get("license") or "see the model's card"
        self.digest = tensor_digest(self.network.state_dict().values())
        native: int = config["input_size"][-1]
        if size and size != native and hasattr(self.network, "set_input_size"):
            network.set_input_size(img_size=(size, size))
        size = size or native
        self.preprocess = Preprocess(size, size, tuple(config["mean"]), tuple(config["std"]))
        with torch.no_grad():
            self.width = self.eval()(torch.zeros(1, 3, size, size)).shape[1]

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.network(pixels)
        return features

    def layered(self, pixels: Tensor) -> Tensor:
        last, maps = self.network.forward_intermediates(pixels, norm=True)
        chosen = (maps[-1], maps[max(len(maps) // 4 - 1, 0)], maps[len(maps) // 2 - 1])
        return torch.cat([self.network.forward_head(last), *(each.mean((2, 3)) for each in chosen)], dim=1)

    def freeze_patch_embedding(self) -> None:
        if hasattr(self.network, "patch_embed"):
            self.network.patch_embed.requires_grad_(False)


class Dinov2Backbone(Backbone):
    def __init__(self, name: str, size: int | None) -> None:
        from transformers import AutoModel

        super().__init__()
        folder = hub.fetch(name)
        self.network: Any = AutoModel.from_pretrained(folder, dtype=torch.float32)
        config = self.network.config
        if config.model_type != "dinov2":
            raise ModelError(f"{name} is not a DINOv2 model. Name other backbones as timm:NAME.")
        size = size or 224
        if size % config.patch_size:
            raise ModelError(f"The image size must be a multiple of {config.patch_size} for {name}.")
        self.source, self.licence = name, "Apache-2.0" if name == hub.DINOV2_SMALL else "see the model's card"
        self.digest, self.width = hub.weights_digest(folder), config.hidden_size
        self.preprocess = Preprocess(size, size, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        # Resample the position table once, and not in every forward pass.
        embeddings = self.network.embeddings
        tokens = torch.empty(1, (size // config.patch_size) ** 2 + 1, self.width)
        positions = embeddings.interpolate_pos_encoding(tokens, size, size)
        embeddings.position_embeddings = nn.Parameter(positions.detach().contiguous())

    def _states(self, pixels: Tensor) -> list[Tensor]:
        states = [self.network.embeddings(pixels)]
        for block in self.network.encoder.layer:
            states.append(block(states[-1]))
        return states

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.network.layernorm(self._states(pixels)[-1][:, 0])
        return features

    def layered(self, pixels: Tensor) -> Tensor:
        states = self._states(pixels)
        depth = len(states) - 1
        chosen = [self.network.layernorm(states[block]) for block in (depth, depth // 4, depth // 2)]
        return torch.cat([chosen[0][:, 0], *(tokens[:, 1:].mean(1) for tokens in chosen)], dim=1)

    def freeze_patch_embedding(self) -> None:
        self.network.embeddings.patch_embeddings.requires_grad_(False)


def load_backbone(name: str, size: int | None = None) -> Backbone:
    """A preset, `timm:NAME`, or a DINOv2 model from the hub or a folder. A bare name may be timm's."""
    name = PRESETS.get(name, name)
    is_folder = (Path(name) / "config.json").is_file()
    with hub.loading(name):
        if name.startswith("timm:") or ("/" not in name and not is_folder):
            return TimmBackbone(name.removeprefix("timm:"), size).eval()
        return Dinov2Backbone(name, size).eval()
