"""Make a stored graph's triangular masks run on the robot's onnxruntime 1.18.

Its Trilu operator takes no booleans, which attention masks are made of; 1.19's does.
The robot has no ``onnx`` package, so this edits the file's protobuf fields, whose
numbers are those of onnx.proto. The bundle's samples then verify the result.
"""

from __future__ import annotations

from typing import Iterator, List, Tuple, Union

_Fields = List[Tuple[int, Union[int, bytes]]]
# Wire types, which are the low three bits of a key.
_VARINT = 0
_SIZED = 2
_FIXED_SIZES = {1: 8, 5: 4}


def _sized(number: int) -> int:
    return number << 3 | _SIZED


_MODEL_GRAPH = _sized(7)
_MODEL_OPSET = _sized(8)
_OPSET_DOMAIN = _sized(1)
_OPSET_VERSION = 2 << 3
_GRAPH_NODE = _sized(1)
_NODE_INPUT = _sized(1)
_NODE_OUTPUT = _sized(2)
_NODE_OPERATOR = _sized(4)
_NODE_ATTRIBUTE = _sized(5)
_ATTRIBUTE_GRAPH = _sized(6)
# The attribute to=DOUBLE, as its name (1), value (3) and type, INT (20).
_TO_DOUBLE: _Fields = [(_sized(1), b"to"), (3 << 3, 11), (20 << 3, 2)]
_CAST_LIKE_OPSET = 15  # Trilu came in 14, and 15 changed no operator's meaning


def with_float_trilu(model: bytes) -> bytes:
    """The model with each Trilu between a cast to float64 and a cast back."""
    fields = _decode(model)
    for index, (key, value) in enumerate(fields):
        if key == _MODEL_GRAPH and isinstance(value, bytes):
            fields[index] = (key, _graph(value))
        elif key == _MODEL_OPSET and isinstance(value, bytes):
            opset = dict(_decode(value))
            is_standard = opset.get(_OPSET_DOMAIN, b"") in (b"", b"ai.onnx")
            if is_standard and opset[_OPSET_VERSION] == _CAST_LIKE_OPSET - 1:
                fields[index] = (key, _encode([(_OPSET_VERSION, _CAST_LIKE_OPSET)]))
    return _encode(fields)


def _graph(graph: bytes) -> bytes:
    fields: _Fields = []
    for key, value in _decode(graph):
        if key == _GRAPH_NODE and isinstance(value, bytes):
            fields += [(key, _encode(node)) for node in _replacements(_decode(value))]
        else:
            fields.append((key, value))
    return _encode(fields)


def _replacements(node: _Fields) -> list[_Fields]:
    if (_NODE_OPERATOR, b"Trilu") not in node:
        return [[(key, _with_subgraphs(key, value)) for key, value in node]]
    source, *diagonal = _values(node, _NODE_INPUT)
    (result,) = _values(node, _NODE_OUTPUT)
    before = result + b"/float_input"
    after = result + b"/float_output"
    upper = list(_values(node, _NODE_ATTRIBUTE))
    return [
        _node(b"Cast", [source], before, [_encode(_TO_DOUBLE)]),
        _node(b"Trilu", [before, *diagonal], after, upper),
        _node(b"CastLike", [after, source], result, []),
    ]


def _with_subgraphs(key: int, value: int | bytes) -> int | bytes:
    if key != _NODE_ATTRIBUTE or isinstance(value, int):
        return value
    attribute = _decode(value)
    for index, (inner_key, graph) in enumerate(attribute):
        if inner_key == _ATTRIBUTE_GRAPH and isinstance(graph, bytes):
            attribute[index] = (inner_key, _graph(graph))
    return _encode(attribute)


def _node(
    operator: bytes, inputs: list[bytes], output: bytes, attributes: list[bytes]
) -> _Fields:
    fields: _Fields = [(_NODE_INPUT, name) for name in inputs]
    fields += [(_NODE_OUTPUT, output), (_NODE_OPERATOR, operator)]
    fields += [(_NODE_ATTRIBUTE, attribute) for attribute in attributes]
    return fields


def _values(fields: _Fields, wanted: int) -> Iterator[bytes]:
    return (
        value for key, value in fields if key == wanted and isinstance(value, bytes)
    )


def _decode(message: bytes) -> _Fields:
    fields: _Fields = []
    position = 0
    while position < len(message):
        key, position = _read_varint(message, position)
        if key & 7 in _FIXED_SIZES:
            size = _FIXED_SIZES[key & 7]
        else:
            size, position = _read_varint(message, position)
        if key & 7 == _VARINT:
            fields.append((key, size))
        else:
            fields.append((key, message[position : position + size]))
            position += size
    return fields


def _encode(fields: _Fields) -> bytes:
    parts = []
    for key, value in fields:
        parts.append(_varint(key))
        if isinstance(value, int):
            parts.append(_varint(value))
        elif key & 7 == _SIZED:
            parts += [_varint(len(value)), value]
        else:
            parts.append(value)
    return b"".join(parts)


def _read_varint(message: bytes, position: int) -> tuple[int, int]:
    value = 0
    shift = 0
    while True:
        byte = message[position]
        position += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
