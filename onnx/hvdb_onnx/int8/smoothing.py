"""SmoothQuant (Xiao et al., 2023): a layer norm's widest channels hand half of their range to the weights.

The ranges are measured on drawn pictures. That does as well as photos, and every machine gets the same graph.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx_ir as ir
from PIL import Image, ImageDraw

from hvdb.arrays import Array
from hvdb_onnx.editing import Editor, content_of
from hvdb_onnx.int8.products import Product
from hvdb_onnx.session import read_values

_SHAPES_BY_PICTURE = (30, 90, 270, 810)

Ranges = dict[ir.Node, tuple[Array, Array]]  # a layer norm's mean in each channel, and the furthest from it


def measure_norms(model: ir.Model, weights_folder: Path, side: int) -> Ranges:
    """Run the model, and see what its layer norms give."""
    norms = [node for node in model.graph if node.op_type == "LayerNormalization"]
    if not norms:
        return {}
    probe = ir.to_proto(model)
    del probe.graph.output[:]
    for norm in norms:
        probe.graph.output.add().name = str(norm.outputs[0].name)
    outputs = read_values(probe.SerializeToString(), weights_folder, pixels=_drawn_pictures(side))
    ranges = {}
    for norm, output in zip(norms, outputs, strict=True):
        tokens = output.reshape(-1, output.shape[-1])
        mean = tokens.mean(axis=0)
        ranges[norm] = mean, np.abs(tokens - mean).max(axis=0)
    return ranges


def smooth(graph: ir.Graph, products: list[Product], ranges: Ranges) -> None:
    """Centre and scale each layer norm that only products read, and undo that in their weights and biases."""
    op = Editor(graph)
    readers_by_input = defaultdict(list)
    for product in products:
        readers_by_input[product.tokens].append(product)
    for norm, (mean, reach) in ranges.items():
        readers = readers_by_input[norm.outputs[0]]
        if len(readers) != len(norm.outputs[0].consumers()) or norm.outputs[0].is_graph_output():
            continue
        gain = content_of(norm.inputs[1])
        offset = content_of(norm.inputs[2]) if len(norm.inputs) > 2 else np.zeros_like(mean)
        if gain is None or offset is None:
            continue
        weight_reach = np.max([np.abs(reader.weights).max(axis=1) for reader in readers], axis=0)
        divisors = np.sqrt(np.maximum(reach, 1e-5) / np.maximum(weight_reach, 1e-5))
        norm.resize_inputs(3)
        norm.replace_input_with(1, op.constant(gain / divisors))
        norm.replace_input_with(2, op.constant((offset - mean) / divisors))
        for reader in readers:
            reader.bias = reader.bias + mean @ reader.weights
            reader.weights = reader.weights * divisors[:, None]
            reader.has_even_inputs = True


def _drawn_pictures(side: int) -> Array:
    """Discs and squares that cover each other, with many small ones and few large, as things in photos do."""
    random, canvas_side, pictures = np.random.default_rng(0), 448, []
    for shapes in _SHAPES_BY_PICTURE:
        picture = Image.new("RGB", (canvas_side, canvas_side), tuple(random.integers(0, 256, 3)))
        draw = ImageDraw.Draw(picture)
        for radius in sorted(4 / random.uniform(0.02, 1, shapes), reverse=True):
            x, y = random.uniform(0, canvas_side, 2)
            colour = np.clip(random.uniform(0, 255) + random.normal(0, 40, 3), 0, 255).astype(int)
            shape = draw.ellipse if random.random() < 0.5 else draw.rectangle
            shape((x - radius, y - radius, x + radius, y + radius), tuple(colour))
        pictures.append(np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR)))
    return np.stack(pictures)
