"""Message types by name: the installed package's, or a stand-in with no compiler.

A stand-in carries raw bytes only. It consists of the C structures that rosidl would
have generated, so it depends on the ABI of Jazzy with Fast DDS, and is refused
anywhere else.
"""

from __future__ import annotations

import ctypes
import importlib
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    addressof,
    c_bool,
    c_char_p,
    c_size_t,
    c_uint8,
    c_uint32,
    c_void_p,
)
from functools import lru_cache
from importlib import metadata
from typing import Any, Callable, TypeVar

import rclpy

from legbridge.drivers.wire.definitions import DEFINITIONS, ros_name
from legbridge.errors import LegbridgeError

T = TypeVar("T")

# From rosidl_typesupport_introspection_c/field_types.h, which counts from 1.
_FIELD_TYPES = (
    "float32", "float64", "long double", "char", "wchar", "bool", "octet", "uint8",
    "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "string",
    "wstring", "message",
)  # fmt: skip
# rclpy asks of these only that they are there.
_UNUSED_ATTRIBUTES = (
    "_CREATE_ROS_MESSAGE",
    "_DESTROY_ROS_MESSAGE",
    "_CONVERT_FROM_PY",
    "_CONVERT_TO_PY",
)
_FIRST_BUFFER = 2048  # bytes; Fast DDS grows it for a longer message


@lru_cache(maxsize=None)
def message_type(kind: str) -> Any:
    """The class for ``package/Name``."""
    package, _, name = kind.partition("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except ModuleNotFoundError as error:
        if error.name not in (package, f"{package}.msg"):
            raise
    is_fast_dds = rclpy.get_rmw_implementation_identifier() == "rmw_fastrtps_cpp"
    if not (is_fast_dds and _is_jazzy() and kind in DEFINITIONS):
        is_unitree = package.startswith("unitree")
        source = "cyclonedds_ws in unitree_ros2" if is_unitree else "it"
        raise LegbridgeError(
            f"the message package {package} is missing; build {source} and source its "
            "setup.bash"
        )
    return _stand_in(kind)


def _is_jazzy() -> bool:
    try:
        return metadata.version("rclpy").startswith("7.1.")
    except metadata.PackageNotFoundError:
        return False


def _structure(**fields: Any) -> Any:
    return type("Structure", (Structure,), {"_fields_": list(fields.items())})


_TypeSupport = _structure(
    identifier=c_void_p,
    data=c_void_p,
    find=c_void_p,
    get_hash=c_void_p,
    get_description=c_void_p,
    get_sources=c_void_p,
)
_Sequence = _structure(data=c_char_p, size=c_size_t, capacity=c_size_t)
_Description = _structure(name=_Sequence, fields=_Sequence, referenced=_Sequence)
_Hash = _structure(version=c_uint8, value=c_uint8 * 32)
_Serialiser = _structure(
    namespace=c_char_p,
    name=c_char_p,
    write=c_void_p,
    read=c_void_p,
    size=c_void_p,
    max_size=c_void_p,
    key=c_void_p,
)
_Member = _structure(
    name=c_char_p,
    type=c_uint8,
    string_bound=c_size_t,
    nested=c_void_p,
    is_key=c_bool,
    is_array=c_bool,
    length=c_size_t,
    is_bounded=c_bool,
    offset=c_uint32,
    default=c_void_p,
    accessors=c_void_p * 6,
)
_Members = _structure(
    namespace=c_char_p,
    name=c_char_p,
    count=c_uint32,
    size=c_size_t,
    has_key=c_bool,
    members=c_void_p,
    constructor=c_void_p,
    destructor=c_void_p,
)


def _immortal(value: T) -> T:
    """The middleware's threads may follow these pointers while Python shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _address(value: Any) -> int:
    return addressof(_immortal(value))


def _function(body: Callable[..., Any], result: Any, *arguments: Any) -> int | None:
    return ctypes.cast(_immortal(CFUNCTYPE(result, *arguments)(body)), c_void_p).value


def _getter(value: Any) -> int | None:
    address = _address(value)
    return _function(lambda _: address, c_void_p, c_void_p)


def _type_support(
    kind: str, library: str, data: Any, others: dict[bytes, int]
) -> dict[bytes, int]:
    """`others`, and a new rosidl_message_type_support_t's address under `library`."""
    found = dict(others)
    name = ros_name(kind).encode()
    loaded = ctypes.CDLL(f"lib{library}.so")
    support = _TypeSupport(
        identifier=c_void_p.in_dll(loaded, f"{library}__identifier").value,
        data=_address(data),
        find=_function(lambda _, key: found.get(key), c_void_p, c_void_p, c_char_p),
        get_hash=_getter(_Hash()),  # version 0 says that there is none
        get_description=_getter(
            _Description(_Sequence(name, len(name), len(name) + 1))
        ),
        get_sources=_getter(_Sequence()),
    )
    found[library.encode()] = _address(support)
    return found


def _introspection(kind: str) -> dict[bytes, int]:
    package, _, name = kind.partition("/")
    members = (_Member * len(DEFINITIONS[kind]))()
    for member, (inner, field, length) in zip(members, DEFINITIONS[kind]):
        is_nested = inner in DEFINITIONS
        member.name = field.encode()
        member.is_array = length is not None
        member.length = length or 0
        member.type = 1 + _FIELD_TYPES.index("message" if is_nested else inner)
        if is_nested:
            (member.nested,) = _introspection(inner).values()
    table = _Members(
        namespace=f"{package}__msg".encode(),
        name=name.encode(),
        count=len(members),
        members=_address(members),
    )
    return _type_support(kind, "rosidl_typesupport_introspection_c", table, {})


def _stand_in(kind: str) -> type:
    def max_size(bounds: Any) -> int:
        bounds[0] = 0  # unbounded
        return _FIRST_BUFFER

    package, _, name = kind.partition("/")
    # Raw messages are never converted.
    refuse = _function(lambda *_: False, c_bool, c_void_p, c_void_p)
    serialiser = _Serialiser(
        namespace=f"{package}::msg".encode(),
        name=name.encode(),
        write=refuse,
        read=refuse,
        size=_function(lambda _: 0, c_uint32, c_void_p),
        max_size=_function(max_size, c_size_t, POINTER(c_uint8)),
    )
    library = "rosidl_typesupport_fastrtps_c"
    addresses = _type_support(kind, library, serialiser, _introspection(kind))
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)
    new_capsule = prototype(("PyCapsule_New", ctypes.pythonapi))
    # rclpy looks for these on the class's class.
    attributes: dict[str, Any] = dict.fromkeys(_UNUSED_ATTRIBUTES, True)
    attributes["_TYPE_SUPPORT"] = new_capsule(addresses[library.encode()], None, None)
    metaclass = type(f"Metaclass_{name}", (type,), attributes)
    return metaclass(name, (), {})
