"""PyTorch towers to a checked bundle."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from PIL import Image
from torch import Tensor, nn

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import ModelError, first_line
from hvdb.training.towers import Normalize, SentencePieces, TextTower, Towers
from hvdb_onnx.bundle import (
    ALL_PARTS,
    IMAGE_GRAPH,
    MANIFEST,
    SENTENCE_PIECES,
    TEXT_GRAPH,
    TOKENIZER,
    Manifest,
    TextRules,
)
from hvdb_onnx.compact import narrow_weights
from hvdb_onnx.integrity import seal
from hvdb_onnx.presets import preset_of
from hvdb_onnx.quiet import quiet
from hvdb_onnx.session import Session
from hvdb_onnx.text import TextReader

_OPSET = 23  # the first with a fused Attention operator
_FOLDED_VALUES = 1 << 26
_CHECKED_BATCHES = (1, 2, 5)
_TOLERANCE = 2e-3  # of an embedding's length
_SAMPLE_TEXTS = ("a red car", "Two dogs   PLAY in the snow!", "café &amp; crème, 42", "x", "very " * 300)


def export_bundle(towers: Towers, folder: Path) -> None:
    """The manifest is written last, so a folder with one holds a whole bundle that passed its checks."""
    (folder / MANIFEST).unlink(missing_ok=True)
    preset = preset_of(towers.source)
    is_compact = preset is not None and preset.is_compact
    with progress.task("Exporting to ONNX", 2 if towers.text else 1) as advance, torch.no_grad():
        dim = _export_images(towers, folder, is_compact)
        advance(1)
        rules = _export_texts(towers.text, folder, is_compact) if towers.text else None
    manifest = Manifest(
        towers.source, towers.licence, towers.fingerprint, dim, towers.curvature, towers.preprocess, rules
    )
    seal(folder, *ALL_PARTS)
    manifest.write(folder)


def _export_images(towers: Towers, folder: Path, is_compact: bool) -> int:
    noise = np.random.default_rng(0).integers(0, 256, (max(_CHECKED_BATCHES), 12, 12, 3), np.uint8)
    pixels = np.stack([towers.preprocess(Image.fromarray(picture)) for picture in noise])
    normalize = Normalize(towers.preprocess)
    module = nn.Sequential(normalize, towers.image).eval()
    model = _traced(module, {"pixels": pixels}, {0: torch.export.Dim.DYNAMIC})
    if is_compact:
        narrow_weights(model)
    _save(model, folder / IMAGE_GRAPH)
    expected = (towers.image_reference or towers.image)(normalize(torch.from_numpy(pixels)))
    session = Session(folder / IMAGE_GRAPH, "cpu")
    for size in _CHECKED_BATCHES:
        _check("image", session.run(pixels=pixels[:size]), expected[:size])
    return int(expected.shape[1])


def _export_texts(tower: TextTower, folder: Path, is_compact: bool) -> TextRules:
    rules = TextRules(tower.context_length, tower.pad_id, tower.fixed_length, tower.cleaning)
    if isinstance(tower.tokenizer, SentencePieces):
        shutil.copyfile(tower.tokenizer.file, folder / SENTENCE_PIECES)
    else:
        tower.tokenizer.save(str(folder / TOKENIZER), pretty=False)
    read = TextReader(folder, rules)
    free_axes = dict.fromkeys((0,) if rules.fixed_length else (0, 1), torch.export.Dim.DYNAMIC)
    model = _traced(tower.module.eval(), read(_SAMPLE_TEXTS[:3]), free_axes)
    if is_compact:
        narrow_weights(model)
    _save(model, folder / TEXT_GRAPH)
    expected = tower.reference(_SAMPLE_TEXTS)
    session = Session(folder / TEXT_GRAPH, "cpu")
    for size in _CHECKED_BATCHES:
        _check("text", session.run(**read(_SAMPLE_TEXTS[:size], warn=False)), expected[:size])
    return rules


def _traced(module: nn.Module, inputs: dict[str, Array], free_axes: dict[int, Any]) -> ir.Model:
    try:
        with quiet():
            program = torch.onnx.export(
                module,
                tuple(map(torch.from_numpy, inputs.values())),
                input_names=list(inputs),
                output_names=["embeddings"],
                dynamic_shapes=tuple(free_axes for _ in inputs),
                opset_version=_OPSET,
                optimize=False,
                verbose=False,
            )
            assert program
            # By default large weights keep their transposes, which each start redoes and int8 skips.
            optimizer.optimize(
                program.model, input_size_limit=_FOLDED_VALUES, output_size_limit=_FOLDED_VALUES
            )
            ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the exporting user's paths
            return program.model
    except torch.onnx.OnnxExporterError as error:
        raise ModelError(
            f"This model cannot be exported to ONNX: {first_line(error.__cause__ or error)}"
        ) from error


def _save(model: ir.Model, file: Path) -> None:
    """Weights in a file of their own are mapped, not parsed."""
    ir.save(model, file, external_data=f"{file.name}.data")


def _check(tower: str, actual: Array, expected: Tensor) -> None:
    reference = expected.numpy()
    error = np.max(np.linalg.norm(actual - reference, axis=1) / np.linalg.norm(reference, axis=1))
    if not error <= _TOLERANCE:
        raise ModelError(
            f"The exported {tower} model differs from PyTorch's by {error:.2g} in a batch of {len(actual)}, "
            "and was not kept."
        )
