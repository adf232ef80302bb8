"""From a source's name to its PyTorch towers. Each family of models has a module."""

from pathlib import Path

from torch import nn

from hvdb.training import hub
from hvdb.training.towers import Towers, Unit
from hvdb_onnx.presets import OPEN_CLIP_CONFIG

_LITE_MATRIX = Path(__file__).parent.with_name("lite.safetensors")
_LITE_SIZE = 112


def load_towers(source: str) -> Towers:
    """Fetch and load a model.

    Args:
        source: As `presets.resolve` spells it.

    Raises:
        ModelError: It cannot be downloaded or loaded.
    """
    from hvdb.training.backbones import load_backbone

    if source == "lite":
        from hvdb.training.alignment import SentenceModel, aligned_towers

        backbone = load_backbone(hub.DINOV2_SMALL, _LITE_SIZE)
        return aligned_towers(source, backbone, SentenceModel(hub.MINILM), _LITE_MATRIX)
    if source.startswith("timm:"):
        backbone = load_backbone(source)
        image = nn.Sequential(backbone, Unit())
        return Towers(source, backbone.licence, backbone.digest, backbone.preprocess, image)
    with hub.loading(source):
        if source.startswith("open_clip:") or Path(source, OPEN_CLIP_CONFIG).is_file():
            from hvdb_onnx.families import open_clip

            return open_clip.load_towers(source)
        from hvdb_onnx.families import hugging_face

        return hugging_face.load_towers(source)
