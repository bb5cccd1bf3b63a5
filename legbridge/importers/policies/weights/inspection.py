"""What a converted graph shows: steps that a robot cannot run, and lost memory."""

from __future__ import annotations

from typing import Iterator, Mapping

import onnx

from legbridge.errors import InputError
from legbridge.policy.network import OBSERVATION
from legbridge.policy.onnx_runtime import ROBOT_VERSION

_NARROW = ("int8", "uint8", "int16", "uint16")
_UNUSUAL = (*_NARROW, "uint32", "uint64")
# The CPU kernels up to opset 20 that onnxruntime 1.32 registers and 1.18.1 does not.
# float16 is left out, since it runs as float32, and Trilu, which loading mends.
_MISSING = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Equal"), _UNUSUAL),
    **dict.fromkeys(("Greater", "GreaterOrEqual", "Less", "LessOrEqual"), _UNUSUAL),
    **dict.fromkeys(("Max", "Min", "TopK", "DepthToSpace", "SpaceToDepth"), _NARROW),
    **dict.fromkeys(
        ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceProd"), ("double",)
    ),
    "ArgMax": ("int64",),
    "ArgMin": ("int8", "uint8", "int64"),
    "BitShift": ("uint16",),
    "ConvInteger": ("int8",),
    "Cos": ("double",),
    "DeformConv": ("float", "double"),
    "Neg": ("int16",),
    "ReduceMean": ("int64",),
    "SplitToSequence": ("bool",),
    "Where": ("int8", "uint32"),
}
_DATA_INPUTS = {"Where": slice(1, 2), "ConvInteger": slice(0, 2)}
# The positions of each recurrent operator's inputs initial_h and initial_c.
_STARTS = {"LSTM": (5, 6), "GRU": (5,), "RNN": (5,)}


def require_robot_kernels(model: onnx.ModelProto) -> None:
    graph = onnx.shape_inference.infer_shapes(model).graph
    for operator, data_type in _kernels(graph, {}):
        if data_type in _MISSING.get(operator, ()):
            raise InputError(
                f"it applies {operator} to {data_type} values, which the robot's "
                f"onnxruntime {ROBOT_VERSION} cannot; export that step in float32"
            )


def _kernels(
    graph: onnx.GraphProto, outer_types: Mapping[str, int]
) -> Iterator[tuple[str, str]]:
    """Each node's operator and the type of its data, in subgraphs too."""
    types = dict(outer_types)
    for value in (*graph.input, *graph.value_info, *graph.output):
        types[value.name] = value.type.tensor_type.elem_type
    types.update((tensor.name, tensor.data_type) for tensor in graph.initializer)
    for node in graph.node:
        for name in node.input[_DATA_INPUTS.get(node.op_type, slice(1))]:
            data_type = onnx.TensorProto.DataType.Name(types.get(name, 0))
            yield node.op_type, data_type.lower()
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _kernels(attribute.g, types)


def forgetful_layer(model: onnx.ModelProto) -> str | None:
    """The operator of a recurrent layer that starts afresh at each single step.

    One that runs over a whole history at each step needs no state.
    """
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {one.name: one.type.tensor_type.shape.dim for one in graph.value_info}
    remembered = {value.name for value in graph.input} - {OBSERVATION}
    for node in graph.node:
        if node.op_type in _STARTS and node.input[0] in shapes:
            is_one_step = [size.dim_value for size in shapes[node.input[0]][:2]] == [
                1,
                1,
            ]
            starts = [node.input[place : place + 1] for place in _STARTS[node.op_type]]
            if is_one_step and not all(map(remembered.intersection, starts)):
                return str(node.op_type)
        if node.op_type != "Shape" and remembered.intersection(node.input):
            remembered.update(node.output)
    return None
