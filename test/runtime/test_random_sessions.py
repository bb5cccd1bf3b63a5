"""Whatever is pressed and whatever breaks, no command is non-finite, out of limits, or stiff unasked."""

import math
import random

import numpy as np
import pytest
from bench import STIFF, Bench, is_damping

from legbridge.core.modes import Action, Mode
from legbridge.core.robot import GO2
from legbridge.wire.lowstate import Health
from legbridge.wire.remote import Remote

NUMBERS = (0.0, 0.3, -1.0, 2.5, -40.0, 1e30, math.nan, math.inf)
CHORDS = [(), ("L2", "A"), ("Start",), ("L2", "X"), ("L2", "B"), ("L2", "Y"), ("A",), ("L2", "A", "B", "X", "Y")]
SIZES = {"q": 12, "dq": 12, "tau": 12, "quaternion": 4, "gyro": 3, "accel": 3}


class Witness(Bench):
    """Keeps its own account of whether stiffness has been asked for, and checks each command against that."""

    asked, checked, stiff_commands = False, 0, 0

    def step(self):
        super().step()
        for time, command in self.sent[self.checked :]:
            assert command.crc_ok and np.isfinite(command[:5]).all() and not command.tau.any() and not command.dq.any()
            assert (GO2.q_min <= command.q).all() and (command.q <= GO2.q_max).all()
            if self.mode is Mode.DAMPING:
                self.asked = False
            if not is_damping(command):
                self.stiff_commands += 1
                state = self.bridge.state
                torque = command.kp * (command.q - state.q) - command.kd * state.dq
                assert self.asked and not self.builtin.active and time - state.time < 0.2
                assert (np.abs(torque) <= GO2.torque_limit).all() and (command.kp >= 0).all() and (command.kd > 0).all()
        self.checked = len(self.sent)

    def act(self, action):
        reply = super().act(action)
        self.asked = action is not Action.STOP and (self.asked or (action is Action.STAND and reply.success))
        return reply


def disturb(bench, rng):
    def numbers(count):
        return [rng.choice(NUMBERS) for _ in range(count)]

    field, chord = rng.choice(list(SIZES)), frozenset(rng.choice(CHORDS))
    faults = {
        "remote": Remote(chord, *numbers(4)),
        "cmd_vel": numbers(3),
        "sensors": {field: rng.choice([numbers(SIZES[field]), [rng.uniform(-3, 3) for _ in range(SIZES[field])]])},
        "health": rng.choice([Health(battery=3), Health(motor_temperature=(99,) * 12), Health(motor_faults=(1,) * 12)]),
        "tamper": rng.choice([lambda data: None, lambda data: data[:-1] + b"?", lambda data: data[:9]]),
        "answer": rng.choice([lambda service, reply: None, lambda service, reply: reply._replace(code=7002)]),
        "tick_rate": rng.choice([0, -1000]),
        "rival": STIFF,
        "paused": True,
        "watched": False,
    }
    name = rng.choice([*faults, "remote", "remote", "cmd_vel", "policy", "parameters"])
    if name == "policy":
        bench.policy.offset = rng.choice(NUMBERS)
    elif name == "parameters":
        bench.set({"gains.kp_scale": rng.uniform(0.5, 1.5), "limits.torque": rng.uniform(0.2, 1)})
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
    if rng.random() < 0.15:
        bench.act(rng.choice(list(Action)))
    elif bench.mode in onwards:
        bench.act(onwards[bench.mode])


@pytest.mark.filterwarnings("ignore:invalid value")
def test_no_random_session_finds_a_forbidden_command():
    seen, stiff = set(), 0
    for seed in range(4):
        rng = random.Random(seed)
        bench = Witness({"motion.stand_time": 1.0, "motion.lie_time": 0.5}, 0.01, firmware=rng.choice(["mcf", "old"]))
        for _ in range(80):
            if rng.random() < 0.3:
                disturb(bench, rng)
            else:
                bench.heal()
                bench.policy.offset = rng.uniform(-1, 1)
                progress(bench, rng)
            bench.run(rng.choice([0.01, 0.05, 0.2, 0.6, 1.0]))
        seen, stiff = seen | set(bench.logged("mode")), stiff + bench.stiff_commands
    assert seen == {mode.value for mode in Mode} and stiff > 2000
