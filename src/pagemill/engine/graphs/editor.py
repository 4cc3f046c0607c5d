"""A small editable view of an ONNX graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper, version_converter

# The first opset with Gelu, and the last that DirectML implements.
OPSET = 20
_IR_VERSION = 9
# The one input of every derived graph.
PIXELS = helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["rows", 1, "height", "width"])


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


class Graph:
    """Nodes by the tensor that each makes. Order and dead nodes are settled by `serialise`.

    A rewrite adds nodes whose last one takes over the name of the tensor that it replaces.
    """

    def __init__(self, source: bytes | None = None) -> None:
        """Without a source, the graph is empty."""
        self.constants: dict[str, NDArray[Any]] = {}
        self.makers: dict[str, NodeProto] = {}
        self._names = 0
        if source is not None:
            self._load(source)

    def _load(self, source: bytes) -> None:
        graph = version_converter.convert_version(onnx.load_from_string(source), OPSET).graph
        self.input: str = graph.input[0].name
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        aliases: dict[str, str] = {}
        for node in graph.node:
            node.input[:] = [aliases.get(name, name) for name in node.input]
            if node.op_type == "Identity":
                aliases[node.output[0]] = node.input[0]
            elif node.op_type == "Constant":
                self.constants[node.output[0]] = numpy_helper.to_array(attribute(node, "value"))
            else:
                self.makers[node.output[0]] = node
        self.output: str = aliases.get(graph.output[0].name, graph.output[0].name)
        self.outputs: list[ValueInfoProto] = list(graph.output)
        # A graph that was derived has names from `_fresh` already.
        taken = (*self.constants, *self.makers, *(node.name for node in graph.node))
        self._names = max((int(n.rpartition(".")[2]) for n in taken if n.startswith("pagemill.")), default=0)

    def nodes(self, op_type: str) -> Iterator[NodeProto]:
        return iter([node for node in self.makers.values() if node.op_type == op_type])

    def chain(self, tensor: str, *op_types: str) -> list[NodeProto]:
        """The nodes met walking up from `tensor` by first inputs if they have these types, else none."""
        found = []
        for op_type in op_types:
            node = self.makers.get(tensor)
            if node is None or node.op_type != op_type:
                return []
            found.append(node)
            tensor = node.input[0]
        return found

    def is_scalar(self, tensor: str, value: float) -> bool:
        constant = self.constants.get(tensor)
        return constant is not None and constant.size == 1 and bool(np.isclose(constant, value).all())

    def add(self, op_type: str, *inputs: str | NDArray[Any], to_tensor: str = "", **attributes: Any) -> str:
        """Add a node, with arrays as constant inputs, and return the name of its output."""
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        output = to_tensor or self._fresh(op_type)
        self.makers[output] = helper.make_node(op_type, names, [output], self._fresh(op_type), **attributes)
        return output

    def constant(self, value: NDArray[Any]) -> str:
        name = self._fresh("constant")
        self.constants[name] = value
        return name

    def serialise(self, source: ValueInfoProto, outputs: list[ValueInfoProto]) -> bytes:
        nodes = self.ordered([output.name for output in outputs])
        used = dict.fromkeys(name for node in nodes for name in node.input if name in self.constants)
        constants = [numpy_helper.from_array(self.constants[name], name) for name in used]
        graph = helper.make_graph(nodes, "pagemill", [source], outputs, constants)
        opsets = {"": OPSET} | {node.domain: 1 for node in nodes if node.domain}
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*o) for o in opsets.items()])
        model.ir_version = _IR_VERSION
        return bytes(model.SerializeToString())

    def ordered(self, outputs: list[str]) -> list[NodeProto]:
        """The nodes that `outputs` depend on, each after its inputs."""
        done: dict[str, NodeProto] = {}
        stack = list(outputs)
        while stack:
            node = self.makers[stack[-1]]
            if waiting := [name for name in node.input if name in self.makers and name not in done]:
                stack += waiting
            else:
                done.setdefault(stack.pop(), node)
        return list(done.values())

    def _fresh(self, stem: str) -> str:
        self._names += 1
        return f"pagemill.{stem}.{self._names}"


def is_pointwise(graph: Graph, conv: NodeProto) -> bool:
    """Whether a convolution only mixes the channels of each position."""
    plain = attribute(conv, "group", 1) == 1 and max(attribute(conv, "strides", [1])) == 1
    return (
        plain and graph.constants[conv.input[1]].shape[2:] == (1, 1) and not any(attribute(conv, "pads", []))
    )
