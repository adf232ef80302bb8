"""An image graph in int8, for a CPU. It is made from the fp32 graph alone, without torch or any data."""

from pathlib import Path

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from hvdb_onnx.compact import widen_weights
from hvdb_onnx.int8.merging import merge_tokens
from hvdb_onnx.int8.products import find_products, quantize_products
from hvdb_onnx.int8.smoothing import measure_norms, smooth
from hvdb_onnx.presets import Int8Tuning


def write_int8(graph: Path, out: Path, side: int, sums_overflow: bool, tuning: Int8Tuning) -> None:
    """Convert a graph. The result takes one image at a time, so no vector depends on its batch.

    Args:
        graph: From bytes of images × side × side × 3 to embeddings, in fp32.
        out: The new graph's file. Its weights go beside it.
        side: Of the images, in pixels.
        sums_overflow: Whether the processor adds products of bytes in 16 bits.
        tuning: What is particular to the model.
    """
    model = ir.load(graph)
    ranges = measure_norms(model, graph.parent, side)
    widen_weights(model)
    products = find_products(model.graph, tuning.exact_products)
    merge_tokens(model.graph, tuning.merging_blocks, tuning.merging_loss)
    smooth(model.graph, products, ranges)
    quantize_products(model.graph, products, sums_overflow)
    model.opset_imports["com.microsoft"] = 1
    RemoveUnusedNodesPass()(model)
    model.graph.sort()
    for node in model.graph:  # the exporter's shapes no longer hold
        for value in node.outputs:
            if not value.is_graph_output():
                value.shape = None
    ir.save(model, out, external_data=f"{out.name}.data")
