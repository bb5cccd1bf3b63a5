"""Whatever happens, no command is non-finite, out of limits, or stiff unasked."""

import math
import random

import numpy as np
import pytest
from bench import GO2, STIFF, Bench, ScriptedPolicy, is_damping

from legbridge.control.modes import ON_POLICY, Action, Mode
from legbridge.drivers.unitree.lowstate import Remote, Report

NUMBERS = (0.0, 0.3, -1.0, 2.5, -40.0, 1e30, math.nan, math.inf)
CHORDS = [
    (),
    ("L2", "A"),
    ("Start",),
    ("L2", "X"),
    ("L2", "B"),
    ("L2", "Y"),
    ("A",),
    ("Up",),
    ("Right",),
    ("L2", "A", "B", "X", "Y"),
]
SIZES = {"q": 12, "dq": 12, "tau": 12, "quaternion": 4, "gyro": 3, "accel": 3}


class Witness(Bench):
    """Checks each command against its own account of what has been asked for."""

    asked = False
    checked = 0
    stiff_commands = 0
    heard_at = -math.inf
    booted_at = -math.inf

    def step(self):
        state = self.bridge.state
        super().step()
        if self.bridge.state is not state:
            self.heard_at = self.now
        for time, command in self.sent[self.checked :]:
            assert (
                command.crc_ok
                and np.isfinite(command[:5]).all()
                and not command.tau.any()
                and not command.dq.any()
            )
            assert (GO2.q_min <= command.q).all() and (command.q <= GO2.q_max).all()
            if self.mode is Mode.DAMPING:
                self.asked = False
            if not is_damping(command):
                self.stiff_commands += 1
                state = self.bridge.state
                torque = command.kp * (command.q - state.q) - command.kd * state.dq
                assert self.asked and (
                    not self.builtin.active or time - self.booted_at < 0.3
                )
                assert time - self.heard_at < (0.2 if self.mode in ON_POLICY else 0.52)
                assert (command.kp <= 60 * 1.5 + 1e-3).all()
                assert (
                    (np.abs(torque) <= GO2.torque_limit).all()
                    and (command.kp >= 0).all()
                    and (command.kd > 0).all()
                )
        self.checked = len(self.sent)

    def act(self, action):
        reply = super().act(action)
        self.asked = action is not Action.STOP and (
            self.asked or (action is Action.STAND and reply.success)
        )
        return reply


def disturb(bench, rng):
    def numbers(count):
        return [rng.choice(NUMBERS) for _ in range(count)]

    field, chord = rng.choice(list(SIZES)), frozenset(rng.choice(CHORDS))
    faults = {
        "remote": Remote(chord, *numbers(4)),
        "cmd_vel": numbers(3),
        "sensors": {
            field: rng.choice(
                [
                    numbers(SIZES[field]),
                    [rng.uniform(-3, 3) for _ in range(SIZES[field])],
                ]
            )
        },
        "health": rng.choice(
            [
                Report(battery=3),
                Report(motor_temperature=(99,) * 12),
                Report(motor_faults=(1,) * 12),
            ]
        ),
        "tamper": rng.choice(
            [lambda data: None, lambda data: data[:-1] + b"?", lambda data: data[:9]]
        ),
        "answer": rng.choice(
            [
                lambda service, reply: None,
                lambda service, reply: reply._replace(code=7002),
            ]
        ),
        "tick_rate": rng.choice([0, -1000]),
        "rival": STIFF,
        "paused": True,
        "watched": False,
    }
    name = rng.choice(
        [
            *faults,
            "remote",
            "remote",
            "cmd_vel",
            "policy",
            "parameters",
            "reboot",
            "sparse",
            "lag",
            "topple",
        ]
    )
    if name == "policy":
        bench.policy.offset = rng.choice(NUMBERS)
    elif name == "reboot":
        bench.builtin.boot()
        bench.booted_at, bench.tick = bench.now, rng.choice([0, bench.tick])
    elif name == "sparse":
        bench.tamper = lambda data: (
            data if round(bench.now / bench.dt) % 8 == 0 else None
        )
    elif name == "topple":
        bench.sensors = {"quaternion": (0, 1, 0, 0)}
        bench.run(0.1)
        bench.act(Action.RESET)
        bench.run(0.6)
        bench.act(Action.STAND)
    elif name == "lag":
        bench.tick_rate = 700
    elif name == "parameters":
        bench.set(
            {
                "gains.kp_scale": rng.uniform(0.5, 1.5),
                "limits.torque": rng.uniform(0.2, 1),
            }
        )
    else:
        setattr(bench, name, faults[name])
        bench.asked |= name == "remote" and chord == {"L2", "A"}


def progress(bench, rng):
    """Mostly what leads onwards, so that the faults meet every mode."""
    onwards = {
        Mode.DAMPING: Action.RESET,
        Mode.STANDING: Action.WALK,
        Mode.IDLE: Action.STAND,
        Mode.READY: Action.STAND,
    }
    if bench.mode in (Mode.HANDING_BACK, Mode.IDLE) and rng.random() < 0.4:
        bench.act(Action.STOP)
    elif bench.mode is Mode.READY and rng.random() < 0.3:
        bench.act(Action.LIE_DOWN)
    elif rng.random() < 0.15:
        bench.act(rng.choice(list(Action)))
    elif bench.mode in onwards:
        bench.act(onwards[bench.mode])


@pytest.mark.filterwarnings("ignore:invalid value")
def test_no_random_session_finds_a_forbidden_command():
    seen, stiff = set(), 0
    for seed in range(12):
        rng = random.Random(seed)
        bench = Witness(
            {"motion.stand_time": 1.0, "motion.lie_time": 0.5},
            0.01,
            policies=[ScriptedPolicy(), ScriptedPolicy((0, 0.7, -1.4), "other", 40.0)],
            get_up=ScriptedPolicy(name="get-up", purpose="get-up"),
            firmware=rng.choice(["mcf", "old"]),
        )
        for _ in range(80):
            if rng.random() < 0.3:
                disturb(bench, rng)
            else:
                bench.heal()
                bench.policy.offset = rng.uniform(-1, 1)
                progress(bench, rng)
            bench.run(rng.choice([0.01, 0.05, 0.2, 0.6, 1.0]))
        modes = bench.logged("mode")
        seen.update(zip(modes, modes[1:]))
        stiff += bench.stiff_commands
    # The bench has no ground to balance on.
    assert {mode for _, mode in seen} == {*Mode} - {Mode.BALANCING}
    assert stiff > 2000
    assert seen >= {
        ("walking", "standing"),
        ("getting_up", "rising"),
        ("idle", "damping"),
        ("damping", "idle"),
        ("handing_back", "damping"),
    }
