import math

import numpy as np
import pytest
from bench import GO2, Bench, ScriptedPolicy, walking

from legbridge.control.height_scan import Place, scan
from legbridge.control.modes import Action, Mode
from legbridge.errors import InputError
from legbridge.policy.contract import ExtraCommand
from legbridge.policy.terms import Grid, Term
from legbridge.policy.user_code import LocalHost, TermAdapter
from legbridge.sim.policies import DelayedHost
from legbridge.state import ElevationMap

DEPTH = Term("external", source="depth", points=2)
GRID = Grid((0.0, 0.5, 1.0), (-0.2, 0.2))
SCAN = Term("height_scan", grid=GRID)
HEIGHT = ExtraCommand("body_height", (-0.1, 0.1), 0.0, rate=0.2)


def ramp(frame="odom"):
    """The ground rises by 0.1 m with each metre along x."""
    x = np.arange(-3, 3, 0.02)
    return ElevationMap(frame, np.outer(0.1 * x, np.ones_like(x)), (-3, -3), 0.02)


class Fed(Bench):
    """`feed` is called with the bridge's inputs before each step."""

    feed = None

    def step(self):
        if self.feed:
            self.feed(self.bridge.inputs, self.now)
        super().step()


def fed(term, feed, changes=None, **options):
    policies = [ScriptedPolicy(observation=(term,))]
    bench = Fed(changes, policies=policies, start="held", **options)
    bench.feed = feed
    return bench


def test_an_extra_command_is_held_to_its_range_and_rate():
    policy = ScriptedPolicy(commands=(HEIGHT,))
    bench = walking(policies=[policy])
    assert policy.inputs == {"body_height": 0.0}
    bench.set({"commands": ["body_height=0.5"]})
    bench.run(0.2)
    assert policy.inputs["body_height"] == pytest.approx(0.04, abs=0.005)
    bench.bridge.on_extra_command("body_height", math.nan)
    bench.run(0.5)
    assert policy.inputs["body_height"] == 0.1
    with pytest.raises(InputError, match="nearest valid name is 'body_height'"):
        bench.set({"commands": ["height=0"]})


@pytest.mark.parametrize("term", [DEPTH, SCAN], ids=["topic", "map"])
def test_a_missing_input_blocks_walking_and_names_itself(term):
    success, message = fed(term, None).stand().act(Action.WALK)
    assert not success
    assert "is missing" in message
    assert (term.source or term.name) in message


@pytest.mark.parametrize(
    ("values", "problem"),
    [(None, "is stale"), ([1.0], "has 1 values"), ([1.0, math.inf], "not finite")],
)
def test_a_bad_input_brings_the_robot_to_a_stand_on_its_last_good_values(
    values, problem
):
    bench = fed(DEPTH, lambda inputs, now: inputs.on_values(now, "depth", [1.0, 2.0]))
    bench.walk().run(0.5)
    assert bench.mode is Mode.WALKING
    bench.feed = values and (lambda inputs, now: inputs.on_values(now, "depth", values))
    bench.wait_for(Mode.STANDING)
    assert problem in bench.logged("input_failed")[0]
    assert list(bench.policy.inputs["depth"]) == [1.0, 2.0]


@pytest.mark.parametrize("failure", ["raised ZeroDivisionError", "runs late"])
def test_a_term_that_fails_brings_the_robot_to_a_stand(failure):
    divisor = [1]
    own = TermAdapter(lambda state, *_: [state.q[0], 1 / divisor[0]], GO2)
    host = DelayedHost(LocalHost(own), lambda: bench.now)
    bench = fed(DEPTH, None, terms={"depth": host})
    assert bench.walk().mode is Mode.WALKING
    if failure == "runs late":
        host.delay = math.inf
    else:
        divisor[0] = 0
    bench.wait_for(Mode.STANDING)
    assert f"depth {failure}" in bench.logged("input_failed")[0]


def test_a_policy_waits_one_state_for_a_term_and_no_longer():
    own = TermAdapter(lambda state, *_: [state.time, 0], GO2)
    host = DelayedHost(LocalHost(own), lambda: bench.now)
    bench = fed(DEPTH, None, terms={"depth": host}, dt=0.002)
    bench.walk()
    for host.delay, age in ((0.002, 0.002), (0.01, 0.024)):
        bench.run(0.1)
        before = bench.policy.inputs
        while bench.policy.inputs is before:
            bench.step()
        seen = bench.policy.inputs["depth"][0]
        assert bench.bridge.state.time - seen == pytest.approx(age)


def test_the_scan_turns_with_the_robot_and_fills_holes_from_nearby():
    elevation = ramp()
    base = Place(1.0, 0.0, 0.5, math.pi / 2)
    # It faces along y, so what lies to its left has a smaller x.
    expected = [0.38] * 3 + [0.42] * 3
    assert scan(elevation, base, GRID.points, 0.5) == pytest.approx(expected)
    elevation.heights[:, :160] = np.nan
    filled = scan(elevation, base, GRID.points, 0.5)
    assert filled == pytest.approx(expected)
    with pytest.raises(InputError, match="33% of the scan"):
        scan(elevation, base, GRID.points, 0.2)


@pytest.mark.parametrize(
    ("frame", "pose", "first"),
    [
        ("odom", None, 0.3),
        ("base_footprint", None, 0.3),
        ("map", Place(1, 0, 1, 0), 0.9),
    ],
)
def test_the_map_may_be_in_our_frames_or_in_one_with_a_pose(frame, pose, first):
    elevation = ramp(frame)

    def feed(inputs, now):
        inputs.on_map(now, elevation)
        if pose:
            inputs.on_pose(now, frame, pose)

    bench = fed(SCAN, feed).walk()
    expected = [first, first - 0.05, first - 0.1] * 2
    assert bench.policy.inputs["height_scan"] == pytest.approx(expected, abs=0.005)
    bench.feed = None
    bench.wait_for(Mode.STANDING)
    assert "is stale" in bench.logged("input_failed")[0]


@pytest.mark.parametrize(
    ("frame", "kind"), [("map", "grid_map"), ("odom", "height_map")]
)
def test_a_map_in_a_frame_that_we_cannot_place_is_refused(frame, kind):
    elevation = ramp(frame)
    changes = {"inputs.map_type": kind}
    bench = fed(SCAN, lambda inputs, now: inputs.on_map(now, elevation), changes)
    assert "publish the base's pose" in bench.stand().act(Action.WALK).message
