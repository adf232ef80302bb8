"""Large weights stored in fp16, which halves a bundle. The arithmetic stays in fp32."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from hvdb_onnx.editing import Editor, content_of

_LARGE = 1 << 18  # values


def narrow_weights(model: ir.Model) -> None:
    op = Editor(model.graph)
    for value in list(model.graph.initializers.values()):
        weights = content_of(value)
        if weights is None or weights.size < _LARGE:
            continue
        narrow = op.constant(weights.astype(np.float16))
        for reader, position in list(value.uses()):
            if reader.op_type == "Gather":  # of a token table, only the rows that a text needs are widened
                rows = op("Gather", narrow, reader.inputs[1])
                reader.outputs[0].replace_all_uses_with(op("Cast", rows, to=ir.DataType.FLOAT))
            else:
                reader.replace_input_with(position, op("Cast", narrow, to=ir.DataType.FLOAT))
    _tidy(model)


def widen_weights(model: ir.Model) -> None:
    """Undo `narrow_weights` on an image graph, for code that reads its weights."""
    op = Editor(model.graph)
    for node in list(model.graph):
        weights = content_of(node.inputs[0]) if node.op_type == "Cast" else None
        if weights is not None and weights.dtype == np.float16:
            node.outputs[0].replace_all_uses_with(op.constant(weights.astype(np.float32)))
    _tidy(model)


def _tidy(model: ir.Model) -> None:
    RemoveUnusedNodesPass()(model)
    model.graph.sort()
