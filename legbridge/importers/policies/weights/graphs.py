"""Build ONNX graphs, and embed other people's in them."""

from __future__ import annotations

import itertools
from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np
import onnx
import onnx.version_converter
from google.protobuf.message import Message
from onnx import TensorProto, helper, numpy_helper

from legbridge.errors import InputError
from legbridge.policy.onnx_model import IR_VERSION

Shapes = Mapping[str, Sequence[int]]


def within(message: Message, kind: type) -> Iterator[Any]:
    """Every message of a kind, however deep in subgraphs, attributes or functions."""
    if isinstance(message, kind):
        yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from within(child, kind)


def opset_of(model: onnx.ModelProto) -> int:
    standard = [one for one in model.opset_import if one.domain in ("", "ai.onnx")]
    return max((entry.version for entry in standard), default=0)


def at_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    if opset_of(model) == opset:
        return model
    try:
        return onnx.version_converter.convert_version(model, opset)
    except (RuntimeError, onnx.version_converter.ConvertError):
        raise InputError(
            "its networks have different opsets; export all with the same"
        ) from None


def shape_of(value: onnx.ValueInfoProto) -> list[int]:
    return [size.dim_value or 1 for size in value.type.tensor_type.shape.dim]


def needed_for(
    outputs: Iterable[str], nodes: Sequence[onnx.NodeProto]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes and the values that `outputs` depend on."""
    needed = set(outputs)
    kept = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            for inner in within(node, onnx.NodeProto):
                needed.update(filter(None, inner.input))
            for branch in within(node, onnx.GraphProto):
                needed.update(value.name for value in branch.output)
    return kept[::-1], needed


class GraphBuilder:
    """Each method adds nodes and returns the name of their result.

    It uses only operators that are alike in every opset, unless told otherwise.
    """

    def __init__(self, prefix: str) -> None:
        self._names = (f"{prefix}/{index}" for index in itertools.count())
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def add(
        self, operator: str, *inputs: Any, to_name: str = "", **options: Any
    ) -> str:
        """An input is a value's name, or numbers. Those without a type are float32."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        result = to_name or next(self._names)
        self._nodes.append(helper.make_node(operator, names, [result], **options))
        return result

    def take(self, value: str, columns: Sequence[int]) -> str:
        return self.add("Gather", value, np.array(columns, np.int64), axis=1)

    def adapt(
        self, value: str, to_name: str, shape: Sequence[int], dtype: Any = np.float32
    ) -> str:
        shaped = self.add("Reshape", value, np.array(shape, np.int64))
        data_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.add("Cast", shaped, to_name=to_name, to=data_type)

    def embed(self, source: onnx.GraphProto, prefix: str) -> None:
        """Add a copy of `source`, with `prefix` before each of its names."""
        graph = onnx.GraphProto()
        graph.CopyFrom(source)
        for node in within(graph, onnx.NodeProto):
            node.name = node.name and prefix + node.name
            for ends in (node.input, node.output):
                ends[:] = [name and prefix + name for name in ends]
        for inner in within(graph, onnx.GraphProto):
            groups = (inner.input, inner.output, inner.initializer, inner.value_info)
            for value in itertools.chain(*groups):
                value.name = prefix + value.name
        self._nodes += graph.node
        self._weights += graph.initializer

    def model(self, inputs: Shapes, outputs: Shapes, opset: int) -> onnx.ModelProto:
        """With only the nodes and weights that `outputs` depend on."""
        nodes, needed = needed_for(outputs, self._nodes)
        graph = helper.make_graph(
            nodes,
            "policy",
            _float_values(inputs),
            _float_values(outputs),
            [weight for weight in self._weights if weight.name in needed],
        )
        opsets = [helper.make_opsetid("", opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        is_index = isinstance(values, np.ndarray) and array.dtype == np.int64
        name = next(self._names)
        array = array if is_index else array.astype(np.float32)
        self._weights.append(numpy_helper.from_array(array, name))
        return name


def _float_values(shapes: Shapes) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    ]
