"""Call the robot's services without blocking. Numbers are unitree_sdk2_python's."""

from __future__ import annotations

import json
from typing import Any, Callable, Generator, Iterator, NamedTuple

from legbridge.control.handover import HandoverError, TakeoverParameters
from legbridge.drivers.wire import cdr

Read = Callable[[Any], Any]
PAUSE = 0.3  # s between attempts
ACTION_PATIENCE = 3  # times reply_timeout, for calls that start or stop a process


class Call(NamedTuple):
    service: str
    api_id: int
    """Numbers repeat between services: 1001 sent to ``sport`` drops the robot."""
    purpose: str


SERVICES = ("motion_switcher", "robot_state", "sport")
CHECK_MODE = Call("motion_switcher", 1001, "name the active controller")
SELECT_MODE = Call("motion_switcher", 1002, "restore the controller")
RELEASE_MODE = Call("motion_switcher", 1003, "release the controller")
SWITCH_SERVICE = Call("robot_state", 1001, "switch the controller")
LIST_SERVICES = Call("robot_state", 1003, "list the services")
DAMP = Call("sport", 1001, "go limp")
STAND_DOWN = Call("sport", 1005, "lie down")

TIMEOUT = 3104
NOT_IMPLEMENTED = 3203
BAD_PARAMETER = 3204
SWITCH_FAILED = 5201
PROTECTED = 5202
UNKNOWN_MODE = 7004
RELEASE_FAILED = 7008
_MEANINGS = {
    3102: "the request could not be sent",
    TIMEOUT: "no answer; check the cable, the interface and the domain with "
    "`legbridge doctor`",
    NOT_IMPLEMENTED: "this firmware lacks that call",
    BAD_PARAMETER: "the robot refused the parameter",
    SWITCH_FAILED: "the switch failed; try Unitree's app",
    PROTECTED: "the service is protected; switch it in Unitree's app",
    7002: "the switcher is busy; try again in a few seconds",
    UNKNOWN_MODE: "the robot knows no such mode",
    7006: "the check failed; try again, or restart the robot",
    7007: "selecting the mode failed; restart the robot",
    RELEASE_FAILED: "releasing failed; try again, or restart the robot",
}


def explain(call: Call, code: int) -> str:
    meaning = _MEANINGS.get(code, "an undocumented error")
    return f"{call.service} did not {call.purpose} (code {code}: {meaning})"


class Request(NamedTuple):
    id: int
    api_id: int
    """Which action. The same number means different things to different services."""
    parameter: str = "{}"
    """JSON."""


class Response(NamedTuple):
    id: int
    api_id: int
    code: int = 0
    """0 for success."""
    data: str = ""
    """JSON, or empty."""


def encode_request(request: Request) -> bytes:
    header = {"identity": {"id": request.id, "api_id": request.api_id}}
    return cdr.encode(
        "unitree_api/Request", {"header": header, "parameter": request.parameter}
    )


def decode_request(data: bytes) -> Request:
    message = cdr.decode("unitree_api/Request", data)
    return Request(**message["header"]["identity"], parameter=message["parameter"])


def encode_response(response: Response) -> bytes:
    header = {
        "identity": {"id": response.id, "api_id": response.api_id},
        "status": {"code": response.code},
    }
    return cdr.encode("unitree_api/Response", {"header": header, "data": response.data})


def decode_response(data: bytes) -> Response:
    message = cdr.decode("unitree_api/Response", data)
    return Response(
        **message["header"]["identity"],
        **message["header"]["status"],
        data=message["data"],
    )


class Caller:
    """Each call is a generator that yields whenever it must wait.

    Set `now` before each turn. Request ids count up from `first_id`.
    """

    def __init__(self, parameters: TakeoverParameters, first_id: int) -> None:
        self.now = 0.0
        self.outbox: list[tuple[str, Request]] = []
        self._parameters = parameters
        self._id = first_id
        self._awaited: set[tuple[str, int]] = set()
        self._answer: tuple[int, str] | None = None

    def send(self, call: Call, parameter: dict[str, Any] | None = None) -> int:
        """Returns the request's id."""
        self._id += 1
        request = Request(self._id, call.api_id, json.dumps(parameter or {}))
        self.outbox.append((call.service, request))
        return self._id

    def on_response(self, service: str, response: Response) -> None:
        if (service, response.id) in self._awaited:
            self._answer = (response.code, response.data)

    def require(self, call: Call, read: Read) -> Generator[None, None, Any]:
        code, value = yield from self.query(call, read)
        if code:
            raise HandoverError(explain(call, code))
        return value

    def query(self, call: Call, read: Read) -> Generator[None, None, tuple[int, Any]]:
        """The code, and what `read` makes of the reply to any attempt so far."""
        self._awaited = set()
        refusal = TIMEOUT
        for _ in range(self._parameters.attempts):
            code, data = yield from self._ask(call, {}, self._parameters.reply_timeout)
            value = None if code else parsed(data, read)
            if value is not None:
                return 0, value
            if not code:
                raise HandoverError(
                    f"{call.service} gave an answer that cannot be read: {data!r:.80}"
                )
            if code != TIMEOUT:
                refusal = code
                yield from self.wait(PAUSE)
        return refusal, None

    def act(
        self, call: Call, parameter: dict[str, Any], patience: float = ACTION_PATIENCE
    ) -> Generator[None, None, tuple[int, str]]:
        self._awaited = set()
        return self._ask(call, parameter, patience * self._parameters.reply_timeout)

    def wait(self, duration: float) -> Iterator[None]:
        end = self.now + duration
        while self.now < end:
            yield

    def _ask(
        self, call: Call, parameter: dict[str, Any], timeout: float
    ) -> Generator[None, None, tuple[int, str]]:
        self._awaited.add((call.service, self.send(call, parameter)))
        self._answer = None
        end = self.now + timeout
        while self._answer is None and self.now < end:
            yield
        return self._answer or (TIMEOUT, "")


def parsed(data: str, read: Read) -> Any:
    """What `read` takes from the JSON in `data`, or None if it is not there."""
    try:
        return read(json.loads(data))
    except (ValueError, TypeError, LookupError, RecursionError):
        return None


def mode_name(reply: Any) -> str | None:
    return reply["name"] if isinstance(reply["name"], str) else None


def service_statuses(reply: Any) -> dict[str, int]:
    return {service["name"]: service["status"] for service in reply}
