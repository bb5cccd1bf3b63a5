"""Scripts, flown against the real bridge and the simulated robot."""

import math

import numpy as np
import pytest

from legbridge import Simulation
from legbridge.control.modes import Action, Mode
from legbridge.errors import InputError
from legbridge.parameters import flatten, updated
from legbridge.ros.teleop.pilot import DriveFailure, PilotInput, Pose
from legbridge.ros.teleop.script import parse
from legbridge.ros.teleop.script_pilot import ScriptPilot
from legbridge.rotations import heading
from legbridge.sim.parameters import SimParameters


def fly(script, meddle=lambda sim, seen: seen, **changes):
    """The sim when the script has ended, and the pilot's notes.

    `meddle` may change the world, or the pilot's seen of it.
    """
    coarse = {"state_rate": 200, "timestep": 0.005, "builtin.start": "released"}
    settings = updated(SimParameters(), {**coarse, **changes})
    sim = Simulation(sim=flatten(settings))
    pilot = ScriptPilot(parse(script))
    reply = None
    notes = []
    while True:
        sim.run(0.02)
        odometry = sim.bridge.estimation.odometry
        pose = Pose(*odometry.position[:2], heading(odometry.quaternion))
        seen = PilotInput(sim.time, sim.mode, pose, reply)
        orders = pilot.tick(meddle(sim, seen))
        if orders.finished:
            return sim, notes
        sim.command = orders.velocity
        reply = orders.action and sim.act(orders.action)
        if orders.note:
            notes.append(orders.note)


def test_a_script_takes_the_robot_where_it_says():
    walked = []

    def watch(sim, seen):
        if seen.mode is Mode.WALKING:
            walked.append(
                [
                    *sim.plant.position[:2],
                    math.degrees(heading(sim.plant.quaternion)),
                ]
            )
        return seen

    sim, notes = fly("stand; forward 1; turn 90; forward 0.5; lie", watch)
    x, y, degrees = np.subtract(walked[-1], walked[0])
    assert (x, y) == pytest.approx((1, 0.5), abs=0.2)
    assert degrees == pytest.approx(90, abs=6)
    assert sim.mode is Mode.IDLE
    assert len(notes) == 5
    assert notes[2].startswith("step 3 of 5, turn 90: done in")


def test_a_move_does_not_stand_the_robot_up_unasked():
    with pytest.raises(
        DriveFailure,
        match="step 1 of 1, forward 1: walk refused: the robot must stand first",
    ):
        fly("forward 1")


def test_a_failed_takeover_ends_the_script():
    with pytest.raises(DriveFailure, match="stand: the bridge ended up idle"):
        fly(
            "stand; forward 1",
            **{"builtin.start": "lying", "builtin.refuse_release": True},
        )


@pytest.mark.parametrize("action", [Action.STOP, Action.STAND])
def test_an_operator_who_steps_in_ends_the_script(action):
    def step_in(sim, seen):
        if sim.bridge.command[0] > 0.2:
            sim.act(action)
        return seen

    with pytest.raises(
        DriveFailure, match="forward 1: the bridge went from walking to"
    ):
        fly("stand; forward 1", step_in)


def test_lost_odometry_ends_the_script():
    with pytest.raises(DriveFailure, match="forward 1: odometry has stopped"):
        fly(
            "stand; forward 1",
            lambda sim, seen: (
                seen._replace(pose=None) if any(sim.bridge.command) else seen
            ),
        )


def test_a_silent_bridge_ends_the_script():
    with pytest.raises(DriveFailure, match="does not answer stand"):
        fly("stand", lambda sim, seen: seen._replace(reply=None))


def test_a_passive_script_moves_at_once_and_asks_for_no_action():
    orders = ScriptPilot(parse("forward 1"), passive=True).tick(
        PilotInput(0, None, Pose(0, 0, 0))
    )
    assert orders[:2] == ((0.5, 0, 0), None)
    with pytest.raises(InputError, match="'stand' needs a bridge that holds the robot"):
        ScriptPilot(parse("stand; forward 1"), passive=True)
