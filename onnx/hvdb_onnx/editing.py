"""Adding operators to an ONNX graph, as if calling functions."""

from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir

from hvdb.arrays import Array

Operand = ir.Value | Array | np.generic | list[int] | None


class Editor:
    """Appends nodes to a graph, which must be sorted afterwards. Arrays and lists become constants."""

    def __init__(self, graph: ir.Graph) -> None:
        self._graph = graph
        self._names = map("added_constant_{}".format, count())

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> ir.Value:
        """The output of a new node. An operator outside the standard is named as DOMAIN.NAME."""
        return self.several(1, operator, *operands, **attributes)[0]

    def several(self, outputs: int, operator: str, *operands: Operand, **attributes: Any) -> list[ir.Value]:
        """The outputs of a new node that has more than one."""
        domain, _, name = operator.rpartition(".")
        inputs = [
            each if each is None or isinstance(each, ir.Value) else self.constant(each) for each in operands
        ]
        node = ir.node(name, inputs, attributes, domain=domain, num_outputs=outputs)
        self._graph.append(node)
        return list(node.outputs)

    def constant(self, content: Array | np.generic | list[int]) -> ir.Value:
        name = next(name for name in self._names if name not in self._graph.initializers)
        value = ir.Value(name=name, const_value=ir.tensor(np.asarray(content, order="C"), name=name))
        self._graph.register_initializer(value)
        return value


def content_of(value: ir.Value | None) -> Array | None:
    """The numbers in a value, if it is a constant."""
    return None if value is None or value.const_value is None else value.const_value.numpy()


def only_reader(value: ir.Value) -> ir.Node | None:
    """The node that reads a value, if just one does and the value is not an output."""
    readers = value.consumers()
    return readers[0] if len(readers) == 1 and not value.is_graph_output() else None
