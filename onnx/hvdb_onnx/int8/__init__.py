"""An image graph in int8, for a CPU. It is made from the fp32 graph alone, without torch or any data."""

from pathlib import Path

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from hvdb_onnx.int8.merging import merge_tokens
from hvdb_onnx.int8.products import find_products, quantize_products
from hvdb_onnx.int8.smoothing import measure_norms, smooth
from hvdb_onnx.presets import Int8Tuning


def write_int8(graph: Path, out: Path, side: int, weight_bits: int, tuning: Int8Tuning) -> None:
    """Convert a graph. The result takes one image at a time, so no vector depends on its batch.

    Args:
        graph: From bytes of images × side × side × 3 to embeddings, in fp32.
        out: The new graph's file. Its weights go beside it.
        side: Of the images, in pixels.
        weight_bits: 8, or 7 for a processor whose sums would overflow.
        tuning: What is particular to the model.
    """
    model = ir.load(graph)
    ranges = measure_norms(model, graph.parent, side)
    products = find_products(model.graph, tuning.exact_products)
    if weight_bits == 8:  # coarser weights leave no accuracy to spend
        merge_tokens(model.graph, tuning.merging_blocks, tuning.merging_loss)
    smooth(model.graph, products, ranges)
    quantize_products(model.graph, products, weight_bits)
    model.opset_imports["com.microsoft"] = 1
    RemoveUnusedNodesPass()(model)
    model.graph.sort()
    for node in model.graph:  # the exporter's shapes no longer hold
        for value in node.outputs:
            if not value.is_graph_output():
                value.shape = None
    ir.save(model, out, external_data=f"{out.name}.data")
