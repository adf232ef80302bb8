"""Bundles of format 1. They are read as they are, but may have no checksums."""

import json
from pathlib import Path

import numpy as np

_SUSPECT_ZEROS = 1 << 16  # bytes in a row, or all of a smaller matrix: training leaves neither


def find_damage_in_format_1(folder: Path, prefixes: tuple[str, ...]) -> str | None:
    """What a crash or a full disk leaves still shows in its files."""
    for file in sorted(folder.iterdir()):
        if not file.name.startswith(prefixes):
            continue
        try:
            if file.suffix == ".json":
                json.loads(file.read_bytes())
            elif file.suffix == ".onnx" and _has_zeroed_weights(file):
                return f"the weights of {file.name} are partly zeroed"
        except Exception:  # each parser has errors of its own
            return f"{file.name} or its data is cut short or unreadable"
    return None


def _has_zeroed_weights(graph: Path) -> bool:
    import onnx_ir

    for initializer in onnx_ir.load(graph).graph.initializers.values():
        tensor = initializer.const_value
        assert tensor is not None
        content = np.frombuffer(tensor.tobytes(), np.uint8)
        if len(content) != tensor.nbytes:
            raise EOFError
        is_matrix = sum(length > 1 for length in tensor.shape.numpy()) > 1
        if not (is_matrix and isinstance(tensor, onnx_ir.ExternalTensor)):
            continue  # a bias may well be zero
        block = min(_SUSPECT_ZEROS, len(content))
        whole_blocks = content[: len(content) - len(content) % block].reshape(-1, block)
        if not whole_blocks.any(axis=1).all():
            return True
    return False
