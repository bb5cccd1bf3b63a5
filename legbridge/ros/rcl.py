"""Log and serve through ROS's C layer, so that other threads run while that waits.

rclpy keeps the interpreter's lock during these calls, and ctypes does not. They,
and the converters that rosidl generates, have the same form from Foxy to Jazzy. None of
this is public, so where it is not found, the nodes use rclpy's own executor and logger.
"""

from __future__ import annotations

import ctypes
import queue
import time
from concurrent.futures import Future
from ctypes import PYFUNCTYPE, c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object
from typing import Any, Callable, NamedTuple

import rclpy.logging
from std_srvs.srv import Trigger

from legbridge.ros.realtime import start_helper

try:
    from rclpy.impl.implementation_singleton import rclpy_implementation as PRIVATE
except ImportError:
    PRIVATE = None

# Made once, since each prototype is a class, which only a full collection frees.
_CONVERTERS = {
    "_CREATE_ROS_MESSAGE": PYFUNCTYPE(c_void_p),
    "_DESTROY_ROS_MESSAGE": PYFUNCTYPE(None, c_void_p),
    "_CONVERT_TO_PY": PYFUNCTYPE(py_object, c_void_p),
    "_CONVERT_FROM_PY": PYFUNCTYPE(c_bool, py_object, c_void_p),
}
_OK = 0
_REQUEST_ID_SIZE = 64  # bytes; rmw_request_id_t needs 24


def bind(path: str) -> Any:
    """ROS's C functions, or None if the library at `path` does not lead to them."""
    try:
        library = ctypes.CDLL(path)  # a look-up also searches what it is linked to
        library.rcl_take_request.argtypes = [c_void_p, c_void_p, c_void_p]
        library.rcl_send_response.argtypes = [c_void_p, c_void_p, c_void_p]
        library.rcutils_log.argtypes = [c_void_p, c_int, c_char_p, c_char_p]
        library.rcutils_reset_error.argtypes = []
    except (OSError, AttributeError):
        return None
    return library


def _is_as_expected() -> bool:
    # Foxy has no class for a service's handle.
    handle = getattr(PRIVATE, "Service", None)
    has_pointer = handle is None or hasattr(handle, "pointer")
    return has_pointer and all(
        hasattr(type(Trigger.Request), one) for one in _CONVERTERS
    )


_library: Any = (
    bind(getattr(PRIVATE, "__file__", "")) if PRIVATE and _is_as_expected() else None
)


def is_available() -> bool:
    return _library is not None


_capsule_pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

_PATIENCE = 3.0  # s for which a response is offered
_RETRY_PAUSE = 0.01  # s


class _LogLocation(ctypes.Structure):
    _fields_ = (("function", c_char_p), ("file", c_char_p), ("line", c_size_t))


def log(logger: str, severity: int, text: str) -> None:
    """Write one line to the terminal, to ROS's log file and to /rosout."""
    if _library is None:
        # Each line has a new logger, since one allows its caller only one severity.
        own = rclpy.logging.get_logger(logger)
        own.log(text, rclpy.logging.LoggingSeverity(severity))
        return
    location = ctypes.byref(_LogLocation(b"", b"", 0))
    message = text.encode(errors="backslashreplace")
    _library.rcutils_log(location, severity, logger.encode(), b"%s", message)


class _CMessage:
    """A message of the class `kind`, in its C form."""

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._destroy = self._function("_DESTROY_ROS_MESSAGE")
        self.address = self._function("_CREATE_ROS_MESSAGE")()

    def __del__(self) -> None:
        self._destroy(self.address)

    def read(self) -> Any:
        return self._function("_CONVERT_TO_PY")(self.address)

    def write(self, message: Any) -> None:
        self._function("_CONVERT_FROM_PY")(message, self.address)

    def _function(self, name: str) -> Any:
        capsule = getattr(type(self._kind), name)
        return _CONVERTERS[name](_capsule_pointer(capsule, None))


class ServiceCall:
    """One request to a service, and the way back to its caller."""

    def __init__(self, service: Any) -> None:
        self.service = service
        self._pointer = service.handle.pointer
        self._id = ctypes.create_string_buffer(_REQUEST_ID_SIZE)

    def take_request(self) -> Any:
        """Return the service's next request, or None if there is none."""
        request = _CMessage(self.service.srv_type.Request)
        if _library.rcl_take_request(self._pointer, self._id, request.address) != _OK:
            _library.rcutils_reset_error()
            return None
        return request.read()

    def send_response(self, response: Any) -> bool:
        """Return whether it was sent. The middleware waits 0.1 s for the caller."""
        message = _CMessage(self.service.srv_type.Response)
        message.write(response)
        result = _library.rcl_send_response(self._pointer, self._id, message.address)
        _library.rcutils_reset_error()
        return bool(result == _OK)


class _Answer(NamedTuple):
    call: ServiceCall
    response: Any
    expiry: float


class Responder:
    """A request takes effect in the caller's thread, and another sends the response.

    Over a lossy link a request can arrive before the middleware has found the caller's
    reader. Sending then waits and fails, so it is tried again behind other responses.
    """

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._answers: queue.SimpleQueue[_Answer | None] = queue.SimpleQueue()
        self._thread = start_helper("responder", self._run)

    def serve(self, service: Any) -> None:
        """Act on the service's next request. Its callback may give a `Future`."""
        call = ServiceCall(service)
        request = call.take_request()
        if request is not None:
            response = service.callback(request, service.srv_type.Response())
            if isinstance(response, Future):
                response.add_done_callback(lambda done: self._send(call, done.result()))
            else:
                self._send(call, response)

    def _send(self, call: ServiceCall, response: Any) -> None:
        self._answers.put(_Answer(call, response, time.monotonic() + _PATIENCE))

    def close(self) -> None:
        """Call it before the services are destroyed."""
        self._answers.put(None)
        self._thread.join()

    def _run(self) -> None:
        for answer in iter(self._answers.get, None):
            if time.monotonic() > answer.expiry:
                self._warn(
                    f"{answer.call.service.srv_name} was served, but the response "
                    "could not reach its caller; check the link"
                )
            elif not answer.call.send_response(answer.response):
                self._answers.put(answer)
                time.sleep(_RETRY_PAUSE)
