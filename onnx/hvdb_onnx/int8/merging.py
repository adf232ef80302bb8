"""Token merging (Bolya et al., 2023): patches that look alike go on through the later blocks as one.

Unlike the paper, this spares the tokens that get much attention. A few of them hold what the model knows of
the whole picture, and resemble each other, so likeness alone would merge those first.
"""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from hvdb_onnx.editing import Editor

_SOFTMAX_OUTPUT = 3  # ONNX's Attention gives its weights as this output, and in this mode
_END = 1 << 30


def merge_tokens(graph: ir.Graph, blocks: Collection[int], limit: float) -> None:
    """Merge tokens between the attention and the MLP of some blocks.

    Args:
        graph: Of a transformer with no class token, which will get one image at a time.
        blocks: Their positions.
        limit: A token is merged if its loss is less. The loss is one less the cosine to its partner, times
            its share of the block's attention. So a plain picture loses more tokens than a busy one.
    """
    op, nodes = Editor(graph), list(graph)
    attentions = [node for node in nodes if node.op_type == "Attention"]
    sizes = None  # tokens × 1: how many patches each stands for
    for block, attention in enumerate(attentions):
        if sizes is not None:
            _weigh_by_size(op, attention, sizes)
        if block not in blocks:
            continue
        mlp_norm = next(
            node for node in nodes[nodes.index(attention) :] if node.op_type == "LayerNormalization"
        )
        stream = mlp_norm.inputs[0]
        assert stream is not None
        later_uses = list(stream.uses())
        tokens = op("Squeeze", stream, [0])
        if sizes is None:
            sizes = op("Expand", np.ones((1, 1), np.float32), _column_shape(op, tokens))
        looks = op("LayerNormalization", tokens, *mlp_norm.inputs[1:])
        tokens, sizes = _merge(op, tokens, sizes, looks, _attention_received(op, attention), limit)
        merged = op("Unsqueeze", tokens, [0])
        for reader, position in later_uses:
            reader.replace_input_with(position, merged)


def _column_shape(op: Editor, tokens: ir.Value) -> ir.Value:
    return op("Concat", op("Shape", tokens, end=1), [1], axis=0)


def _weigh_by_size(op: Editor, attention: ir.Node, sizes: ir.Value) -> None:
    """Adding log(size) before the softmax gives a token the attention that its patches would have had."""
    queries = op("Squeeze", attention.inputs[0], [0])
    attention.resize_inputs(4)
    attention.replace_input_with(
        3, op("Expand", op("Transpose", op("Log", sizes)), _column_shape(op, queries))
    )


def _attention_received(op: Editor, attention: ir.Node) -> ir.Value:
    attention.resize_outputs(_SOFTMAX_OUTPUT + 1)
    for unused in attention.outputs[1:_SOFTMAX_OUTPUT]:
        unused.name = ""
    weights = attention.outputs[_SOFTMAX_OUTPUT]
    weights.name = f"{attention.outputs[0].name}_weights"
    attention.attributes.add(ir.AttrInt64("qk_matmul_output_mode", _SOFTMAX_OUTPUT))
    # Not Flatten: ONNX infers a length of 0 for these weights, and the runtime would plan buffers by that.
    token_count = op("Shape", attention.inputs[1], start=1, end=2)
    rows = op("Reshape", weights, op("Concat", [-1], token_count, axis=0))
    return op("ReduceMean", rows, [0], keepdims=0)


def _merge(
    op: Editor, tokens: ir.Value, sizes: ir.Value, looks: ir.Value, attention: ir.Value, limit: float
) -> tuple[ir.Value, ir.Value]:
    """Of the even tokens, those that will hardly be missed join the odd one that they are most like."""

    def even(rows: ir.Value) -> ir.Value:
        return op("Slice", rows, [0], [_END], [0], [2])

    def odd(rows: ir.Value) -> ir.Value:
        return op("Slice", rows, [1], [_END], [0], [2])

    directions = op("LpNormalization", looks)
    cosines = op("Gemm", even(directions), odd(directions), transB=1)
    partners = op("ArgMax", cosines, axis=1)
    unlikeness = op("Sub", np.float32(1), op("ReduceMax", cosines, [1], keepdims=0))
    is_leaving = op("Less", op("Mul", unlikeness, even(attention)), np.float32(limit))
    is_staying = op("Not", is_leaving)
    destinations = op("Compress", partners, is_leaving, axis=0)

    def add_up(rows: ir.Value) -> ir.Value:
        senders = even(rows)
        joined = op(
            "ScatterND", odd(rows), destinations, op("Compress", senders, is_leaving, axis=0), reduction="add"
        )
        return op("Concat", op("Compress", senders, is_staying, axis=0), joined, axis=0)

    new_sizes = add_up(sizes)
    return op("Div", add_up(op("Mul", tokens, sizes)), new_sizes), new_sizes
