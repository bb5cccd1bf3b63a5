import pytest

from legbridge.control.limits import STILL
from legbridge.control.modes import Action, Mode, Reply
from legbridge.ros.teleop.key_pilot import KeyPilot
from legbridge.ros.teleop.pilot import PilotInput, Pose

FORWARD = (0.4, 0, 0)


class Terminal:
    def __init__(self):
        self.pilot = KeyPilot(lambda: self.typed)

    def type(self, now, text, **changes):
        self.typed = text
        return self.pilot.tick(
            PilotInput(now, Mode.WALKING, Pose(0, 0, 0))._replace(**changes)
        )


def test_the_robot_moves_only_while_a_key_is_held():
    terminal = Terminal()
    presses = [
        (0, ""),
        (1, "i"),
        (1.6, ""),
        (1.66, "i"),
        (1.7, "ii"),
        (1.9, ""),
        (2, ""),
        (3, ""),
    ]
    velocities = [terminal.type(*press).velocity for press in presses]
    assert velocities == [None, *[FORWARD] * 5, STILL, None]


@pytest.mark.parametrize(
    ("keys", "velocity"),
    [
        ("\x1b[A", FORWARD),
        ("\x1bOD", (0, 0, 0.8)),
        ("L", (0, -0.24, 0)),
        ("+,", (-0.5, 0, 0)),
        ("ik", STILL),
    ],
)
def test_keys_follow_teleop_twist_keyboard(keys, velocity):
    assert Terminal().type(0, keys).velocity == pytest.approx(velocity)


def test_the_stop_key_beats_all_else_and_needs_no_odometry():
    terminal = Terminal()
    terminal.type(0, "i")
    assert terminal.type(0.1, "1Xi", pose=None)[:2] == (STILL, Action.STOP)


def test_lost_odometry_halts_the_robot():
    terminal = Terminal()
    terminal.type(0, "i")
    assert terminal.type(0.1, "i", pose=None)[:3] == (
        STILL,
        None,
        "no odometry: the robot is told to halt",
    )


@pytest.mark.parametrize("text", ["\x1b[3~", "\x1b[1;2A", "git commit -m 123 uio"])
def test_other_keys_and_pasted_text_do_nothing(text):
    assert Terminal().type(0, text)[:2] == (None, None)


def test_actions_refusals_and_leaving():
    terminal = Terminal()
    assert terminal.type(0, "2", mode=Mode.STANDING).action is Action.WALK
    assert terminal.pilot.began_walk
    assert (
        terminal.type(1, "", reply=Reply(False, "walk refused: tilt")).note
        == "walk refused: tilt"
    )
    assert [terminal.type(2, text).finished for text in ("", "q", None)] == [
        False,
        True,
        True,
    ]
