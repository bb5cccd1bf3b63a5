"""Unitree's messages, against a real robot's and against Cyclone DDS's serialiser."""

import dataclasses
import json
import struct

import cyclone_types as idl
import numpy as np
import pytest
from cyclonedds.idl._support import Endianness
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from shared_data import SHARED, needs_shared

from legbridge.drivers.unitree import reports, services
from legbridge.drivers.unitree.lowcmd import decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.lowstate import (
    LowState,
    Remote,
    Report,
    decode_remote,
    encode_lowstate,
    encode_remote,
)
from legbridge.drivers.wire import cdr
from legbridge.state import MotorCommand, RobotState

seeds = st.integers(0, 2**32 - 1)
int64 = st.integers(-(2**63), 2**63 - 1)
texts = st.text(
    st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=40
)
KINDS = {
    "unitree_go/LowState": idl.LowState,
    "unitree_go/LowCmd": idl.LowCmd,
    "unitree_go/SportModeState": idl.SportModeState,
    "unitree_api/Request": idl.Request,
    "unitree_api/Response": idl.Response,
}


def random_values(kind, rng):
    """Nested dicts for an IDL type, with every number drawn from its whole range."""
    if dataclasses.is_dataclass(kind):
        return {
            field.name: random_values(field.type, rng)
            for field in dataclasses.fields(kind)
        }
    if kind in (str, bool):
        return (
            "é{}"[: rng.integers(4)] * rng.integers(4)
            if kind is str
            else bool(rng.integers(2))
        )
    (note,) = kind.__metadata__
    if not isinstance(note, str):
        return [
            random_values(note.subtype, rng)
            for _ in range(getattr(note, "length", rng.integers(5)))
        ]
    if note == "float32":
        return float(np.float32(rng.normal() * 10.0 ** rng.integers(-3, 4)))
    return int(rng.integers(np.iinfo(note).min, np.iinfo(note).max, endpoint=True))


def random_message(kind, seed):
    return idl.sealed(idl.build(kind, random_values(kind, np.random.default_rng(seed))))


def singles(rng, count):
    return rng.normal(0, 3, count).astype(np.float32).astype(float)


def real(name):
    return json.loads((SHARED / "go2" / "messages" / f"{name}.json").read_text())


@needs_shared
@pytest.mark.parametrize(
    ("name", "crc"), [("lowstate", 2726957031), ("lf_lowstate", 51467258)]
)
def test_a_real_robots_state_passes_its_crc(name, crc):
    message = idl.build(idl.LowState, real(name))
    assert message.crc == crc == idl.crc(message)
    assert LowState(message.serialize()).crc_ok
    assert LowState(message.serialize()).remote is None


@needs_shared
def test_our_command_is_byte_for_byte_the_built_in_controllers():
    message = idl.build(idl.LowCmd, real("lowcmd"))
    command = MotorCommand(
        *(
            np.array([getattr(m, key) for m in message.motor_cmd[:12]])
            for key in ("q", "kp", "kd")
        )
    )
    assert encode_lowcmd(command) == message.serialize()
    assert encode_lowcmd(command)[-4:] == struct.pack("<I", 4194941488)


@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds)
def test_the_general_codec_agrees_with_cyclone(kind, seed):
    values = random_values(KINDS[kind], np.random.default_rng(seed))
    message = idl.build(KINDS[kind], values)
    assert cdr.encode(kind, values) == message.serialize()
    assert cdr.decode(kind, message.serialize()) == values


@given(seeds)
def test_lowstate_from_cyclone_is_decoded(seed):
    sent = random_message(idl.LowState, seed)
    received, motors, imu = (
        LowState(sent.serialize()),
        sent.motor_state[:12],
        sent.imu_state,
    )
    state = received.state(1.5)
    assert (received.crc_ok, received.tick, state.time) == (True, sent.tick, 1.5)
    assert list(zip(state.q, state.dq, state.tau)) == [
        (m.q, m.dq, m.tau_est) for m in motors
    ]
    assert [*state.quaternion, *state.gyro, *state.accel] == [
        *imu.quaternion,
        *imu.gyroscope,
        *imu.accelerometer,
    ]
    per_motor = zip(*((m.mode, m.temperature, m.lost, m.reserve[0]) for m in motors))
    assert received.report == (
        *per_motor,
        tuple(sent.foot_force),
        sent.bms_state.soc,
        sent.power_v,
        sent.bit_flag,
    )


@given(seeds, st.integers(0, 2**34))
def test_our_lowstate_is_decoded_by_cyclone(seed, tick):
    rng = np.random.default_rng(seed)
    turn = Rotation.from_quat(rng.normal(size=4))
    state = RobotState(
        0, *singles(rng, (3, 12)), np.roll(turn.as_quat(), 1), *singles(rng, (2, 3))
    )
    health = Report(
        motor_temperature=tuple(range(-2, 10)),
        motor_faults=tuple(range(12)),
        battery=9,
        voltage=25.5,
    )
    remote = Remote(frozenset({"L2", "B"}), ly=0.5)
    data = encode_lowstate(state, tick, health, remote)
    message = idl.LowState.deserialize(data)
    assert (message.crc, message.tick, message.head) == (
        idl.crc(message),
        tick % 2**32,
        b"\xfe\xef",
    )
    assert [(m.q, m.dq, m.tau_est) for m in message.motor_state[:12]] == list(
        zip(state.q, state.dq, state.tau)
    )
    assert message.imu_state.accelerometer == list(state.accel)
    assert message.imu_state.rpy == pytest.approx(turn.as_euler("xyz"), abs=1e-6)
    assert (LowState(data).report, LowState(data).remote) == (health, remote)


@given(seeds)
def test_lowcmd_from_cyclone_is_decoded(seed):
    sent = random_message(idl.LowCmd, seed)
    *arrays, crc_ok = decode_lowcmd(sent.serialize())
    assert crc_ok
    assert list(zip(*arrays)) == [
        (m.q, m.dq, m.tau, m.kp, m.kd, m.mode) for m in sent.motor_cmd[:12]
    ]


@given(seeds)
def test_our_lowcmd_sets_only_targets_and_gains(seed):
    q, kp, kd = singles(np.random.default_rng(seed), (3, 12))
    motors = [{"mode": 1, "q": q[i], "kp": kp[i], "kd": kd[i]} for i in range(12)] + [
        {"mode": 1}
    ] * 8
    expected = idl.build(
        idl.LowCmd, {"head": b"\xfe\xef", "level_flag": 0xFF, "motor_cmd": motors}
    )
    assert encode_lowcmd(MotorCommand(q, kp, kd)) == idl.sealed(expected).serialize()


@pytest.mark.parametrize(
    ("kind", "decode", "padding"),
    [(idl.LowState, LowState, 126), (idl.LowCmd, decode_lowcmd, 59)],
)
def test_the_crc_covers_every_field_and_no_padding(kind, decode, padding):
    sent = random_message(kind, 0)
    data = sent.serialize()
    flipped = [
        data[:i] + bytes([data[i] ^ 0x10]) + data[i + 1 :] for i in range(4, len(data))
    ]
    passed = [one for one in flipped if decode(one).crc_ok]
    assert len(passed) == padding
    assert all(kind.deserialize(one) == sent for one in passed)


def test_options_trailing_bytes_and_big_endian_are_tolerated():
    sent = random_message(idl.LowState, 1)
    data = sent.serialize()
    for variant in (
        data[:2] + b"\x00\x03" + data[4:] + b"\xff" * 3,
        sent.serialize(endianness=Endianness.Big),
    ):
        assert LowState(variant).crc_ok
        assert list(LowState(variant).state(0).q) == [
            motor.q for motor in sent.motor_state[:12]
        ]


@pytest.mark.parametrize(
    ("kind", "decode"),
    [
        (idl.LowState, LowState),
        (idl.LowCmd, decode_lowcmd),
        (idl.SportModeState, reports.decode_sport_state),
        (idl.Request, services.decode_request),
        (idl.Response, services.decode_response),
    ],
)
def test_malformed_bytes_are_refused_by_name(kind, decode):
    data = idl.build(kind).serialize()
    for length in (2, 3, 4, len(data) // 2, len(data) - 1):
        with pytest.raises(
            cdr.MalformedMessage, match=f"{kind.__name__}: cut short at {length} bytes"
        ):
            decode(data[:length])
    for bad in (b"", b"\x00\x03" + data[2:], b"\xff" * len(data)):
        with pytest.raises(cdr.MalformedMessage, match="not as plain CDR"):
            decode(bad)


def test_an_absurd_length_is_refused_without_allocating_it():
    with pytest.raises(cdr.MalformedMessage):
        cdr.decode("tf2_msgs/TFMessage", cdr.HEADER + b"\xff" * 4)
    with pytest.raises(cdr.MalformedMessage):
        services.decode_response(cdr.HEADER + bytes(20) + b"\xff" * 8)


@given(int64, int64, st.integers(-(2**31), 2**31 - 1), texts)
def test_requests_and_responses_agree_with_cyclone(identity, api_id, code, text):
    header = {"identity": {"id": identity, "api_id": api_id}, "status": {"code": code}}
    request = idl.build(idl.Request, {"header": header, "parameter": text}).serialize()
    response = idl.build(idl.Response, {"header": header, "data": text}).serialize()
    assert services.encode_request(services.Request(identity, api_id, text)) == request
    assert services.decode_request(request) == (identity, api_id, text)
    assert (
        services.encode_response(services.Response(identity, api_id, code, text))
        == response
    )
    assert services.decode_response(response) == (identity, api_id, code, text)


def test_sport_state_agrees_with_cyclone():
    values = {
        "stamp": {"sec": 7, "nanosec": 250_000_000},
        "position": [1, 2, 3],
        "velocity": [4, 5, 6],
    }
    values.update(
        imu_state={"quaternion": [0.5, -0.5, 0.5, 0.5]},
        yaw_speed=0.75,
        body_height=0.25,
    )
    data = idl.build(idl.SportModeState, values).serialize()
    state = reports.decode_sport_state(data)
    assert np.hstack(state).tolist() == [
        7.25,
        1,
        2,
        3,
        4,
        5,
        6,
        0.5,
        -0.5,
        0.5,
        0.5,
        0.75,
        0.25,
    ]
    assert reports.encode_sport_state(state) == data


def test_the_remote_follows_unitrees_layout():
    packet = bytearray(40)
    packet[:4] = 0x55, 0x51, 0b0010_0100, 0b0000_0010
    for offset, value in ((4, 0.25), (8, -0.5), (12, 0.75), (20, -1.0)):
        struct.pack_into("<f", packet, offset, value)
    remote = Remote(frozenset({"Start", "L2", "B"}), lx=0.25, rx=-0.5, ry=0.75, ly=-1.0)
    assert decode_remote(bytes(packet)) == remote
    assert encode_remote(remote) == packet


def test_a_remote_at_rest_differs_from_none():
    assert decode_remote(encode_remote(Remote())) == Remote()
    assert decode_remote(bytes(40)) is None
