"""The products of tokens and weights, which are nearly all of a transformer's work, in 8-bit integers."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from hvdb.arrays import Array
from hvdb_onnx.editing import Editor, content_of, only_reader

_BYTE, _SIGNED_BYTE = 255, 127
_GELU_DEPTH = 0.17  # GELU never falls further below zero
_GELU_ZERO = 16  # the byte that stands for zero: nearly all the others are left for positive values
_INTEGER_PRODUCT = "com.microsoft.MatMulIntegerToFloat"


@dataclass
class Product:
    """result = tokens @ weights + bias"""

    node: ir.Node
    weights: Array  # inputs × outputs
    bias: Array
    result: ir.Value
    has_even_inputs: bool  # whether one scale suits all of an image's tokens

    @property
    def tokens(self) -> ir.Value:
        tokens = self.node.inputs[0]
        assert tokens is not None
        return tokens


def find_products(graph: ir.Graph, exact: Collection[int]) -> list[Product]:
    """The products to convert.

    Args:
        graph: In fp32.
        exact: The positions of products to leave out, counted from the first layer norm on. Those before it
            are always left out: they read the pixels, and rounding there loses the faint detail.
    """
    nodes = list(graph)
    start = next((at for at, node in enumerate(nodes) if node.op_type == "LayerNormalization"), len(nodes))
    products = [product for node in nodes[start:] if (product := _as_product(node))]
    return [product for position, product in enumerate(products) if position not in exact]


def _as_product(node: ir.Node) -> Product | None:
    if node.op_type not in ("MatMul", "Gemm"):
        return None
    tokens, weights, result = node.inputs[0], content_of(node.inputs[1]), node.outputs[0]
    if tokens is None or weights is None or weights.ndim != 2 or result.is_graph_output():
        return None
    bias = None
    if node.op_type == "Gemm":
        settings = node.attributes
        is_scaled = settings.get_float("alpha", 1.0) != 1 or settings.get_float("beta", 1.0) != 1
        bias = content_of(node.inputs[2]) if len(node.inputs) > 2 else np.zeros(1, np.float32)
        if is_scaled or settings.get_int("transA") or bias is None or bias.ndim > 1:
            return None
        weights = weights.T if settings.get_int("transB") else weights
    elif (add := only_reader(result)) and add.op_type == "Add" and not add.outputs[0].is_graph_output():
        addend = content_of(add.inputs[1])
        if addend is not None and addend.ndim == 1:
            bias, result = addend, add.outputs[0]
    full_bias = np.zeros(weights.shape[1], np.float32) + (0 if bias is None else bias)
    return Product(node, weights, full_bias, result, has_even_inputs=_made_by(tokens) == "Attention")


def quantize_products(graph: ir.Graph, products: list[Product], sums_overflow: bool) -> None:
    """Put an integer product in the place of each. Weights get a scale for each output."""
    op = Editor(graph)
    rounded_inputs: dict[ir.Value, list[ir.Value]] = {}  # queries, keys and values share theirs
    for product in products:
        tokens = product.tokens
        if tokens not in rounded_inputs:
            rounded_inputs[tokens] = (
                op.several(3, "DynamicQuantizeLinear", tokens)
                if product.has_even_inputs
                else _round_each_token(op, tokens)
            )
        rounded, scale, zero = rounded_inputs[tokens]
        weights, weight_scales = round_weights(product.weights, sums_overflow)
        operands = (rounded, weights, scale, weight_scales, zero)
        if product.has_even_inputs:
            result = op(_INTEGER_PRODUCT, *operands, None, product.bias)
        else:  # the operator would apply the tokens' scales to its bias too
            result = op("Add", op(_INTEGER_PRODUCT, *operands), product.bias)
        product.result.replace_all_uses_with(result)


def round_weights(weights: Array, sums_overflow: bool) -> tuple[Array, Array]:
    """Signed bytes, and a scale for each output.

    x86 without VNNI adds the products of rows 2n and 2n + 1 in 16 bits. That is exact while the two weights
    add up to 128 at most, and neighbours are seldom both large, so this costs less than a seventh bit would.
    """
    reach = np.abs(weights).max(axis=0)
    if sums_overflow:
        pair_sums = np.add.reduceat(weights, np.arange(0, len(weights), 2))
        reach = np.maximum(reach, np.abs(pair_sums).max(axis=0))
    scales = np.maximum(reach, 1e-20) / _SIGNED_BYTE
    return np.rint(weights / scales).astype(np.int8), scales.astype(np.float32)


def _round_each_token(op: Editor, tokens: ir.Value) -> list[ir.Value]:
    """Bytes, their scales and their zero.

    Inside an MLP a few tokens reach the thousands. With one scale for all, the rest would round to nothing.
    """
    if _made_by(tokens) == "Gelu":
        zero, magnitudes, least_scale = _GELU_ZERO, tokens, _GELU_DEPTH / _GELU_ZERO
    else:
        zero, magnitudes, least_scale = 128, op("Abs", tokens), 1e-12
    fitting_scales = op("Div", op("ReduceMax", magnitudes, [-1]), np.float32(_BYTE - zero))
    scales = op("Max", fitting_scales, np.float32(least_scale))
    zero_point = op.constant(np.uint8(zero))
    # As rows of a matrix, the tokens are divided and rounded in one pass.
    row_scales = op("Reshape", scales, [-1])
    row_zeros = op("Expand", zero_point, op("Shape", row_scales))
    rows = op("QuantizeLinear", op("Flatten", tokens, axis=-1), row_scales, row_zeros, axis=0)
    return [op("Reshape", rows, op("Shape", tokens)), scales, zero_point]


def _made_by(value: ir.Value) -> str | None:
    producer = value.producer()
    return producer.op_type if producer else None
