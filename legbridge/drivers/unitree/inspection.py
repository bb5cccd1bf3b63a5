"""What the doctor can ask a Unitree robot without changing anything."""

from __future__ import annotations

import secrets
from contextlib import suppress
from typing import Sequence

from legbridge.control.driver import Exchange
from legbridge.drivers.unitree import services, topics
from legbridge.drivers.unitree.lowstate import LowState
from legbridge.drivers.unitree.services import (
    Request,
    Response,
    decode_response,
    encode_request,
    mode_name,
    parsed,
)
from legbridge.errors import MalformedMessage
from legbridge.events import Finding, Level


def checksums(messages: Sequence[bytes]) -> Finding:
    good = 0
    for data in messages:
        with suppress(MalformedMessage):
            good += LowState(data).crc_ok
    level = Level.OK
    if good < len(messages):
        level = Level.WARN if good > 0.99 * len(messages) else Level.ERROR
    remedy = (
        "check the cable; if none is right, this is no Go2 or B2, or a simulator that "
        "needs guards.check_crc: false"
    )
    return Finding("crc", level, f"{good} of {len(messages)} are right", remedy)


def controller(exchange: Exchange) -> Finding:
    response = _ask(exchange, services.CHECK_MODE)
    code = response.code if response else services.TIMEOUT
    if response and not code:
        name = parsed(response.data, mode_name)
        if name is None:
            text = f"unreadable answer {response.data!r:.60}"
            return Finding("controller", Level.ERROR, text, "restart the robot")
        text = "none is active: it is released"
        if name:
            text = f"'{name}' is active, and is released at the takeover"
        return Finding("controller", Level.OK, text)
    response = _ask(exchange, services.LIST_SERVICES)
    if response and not response.code:
        text = (
            "only robot_state answers, as on firmware before 1.0.24; "
            "the takeover will use that"
        )
        remedy = "if the takeover fails, update the firmware"
        return Finding("controller", Level.WARN, text, remedy)
    text = services.explain(services.CHECK_MODE, code).partition(";")[0]
    remedy = (
        "the bridge cannot arm without an answer; "
        "wait for the robot to finish starting, or restart it"
    )
    return Finding("controller", Level.ERROR, text, remedy)


def _ask(exchange: Exchange, call: services.Call) -> Response | None:
    request = Request(secrets.randbits(62), call.api_id)
    reply = exchange(
        topics.REQUESTS[call.service],
        encode_request(request),
        topics.RESPONSES[call.service],
        lambda data: decode_response(data).id == request.id,
    )
    return decode_response(reply) if reply else None
