"""From a source's name to its PyTorch towers."""

from pathlib import Path

from torch import nn

from hvdb.training import hub
from hvdb.training.towers import Towers, Unit

LITE_MATRIX = Path(__file__).with_name("lite.safetensors")
LITE_SIZE = 112


def load_towers(source: str) -> Towers:
    from hvdb.training.backbones import load_backbone

    if source == "lite":
        from hvdb.training.alignment import SentenceModel, aligned_towers

        backbone = load_backbone(hub.DINOV2_SMALL, LITE_SIZE)
        return aligned_towers(source, backbone, SentenceModel(hub.MINILM), LITE_MATRIX)
    if source.startswith("timm:"):
        backbone = load_backbone(source)
        image = nn.Sequential(backbone, Unit())
        return Towers(source, backbone.licence, backbone.digest, backbone.preprocess, image)
    from hvdb_onnx.clip import clip_towers

    with hub.loading(source):
        return clip_towers(source)
