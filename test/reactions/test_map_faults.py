"""Maps that are wrong or incomplete, judged by what becomes of the simulated robot."""

import numpy as np
import pytest
from bundles import with_terms
from watched import Watched, walking

from legbridge import LegbridgeError
from legbridge.policy.terms import Grid, Term


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    grid = Grid((-0.4, 0.0, 0.4, 0.8), (-0.2, 0.0, 0.2))
    path = tmp_path_factory.mktemp("bundles") / "seeing.onnx"
    return with_terms(path, Term("height_scan", grid=grid), base="stairs")


@pytest.mark.parametrize("offset", [-0.6, 0.6])
def test_a_map_that_contradicts_the_legs_never_reaches_the_policy(seeing, offset):
    sim = walking(seeing)
    scans = []
    sim.on_step = lambda: scans.append(sim.policy.observation[-12:])
    sim.set_faults(map_offset=offset)
    sim.time_to("standing")
    assert np.ptp(scans) < 0.1
    with pytest.raises(LegbridgeError, match=r"the map has the ground 0\.\d\d m"):
        sim.walk((0.5, 0, 0))


@pytest.mark.parametrize("speed", [0.3, 1.0])
def test_the_robot_stops_before_a_drop_that_the_map_has_not_seen(seeing, speed):
    sim = Watched(seeing, {"world.stair_height": -0.7, "map.sight_depth": 0.3})
    sim.walk((speed, 0, 0))
    sim.time_to("standing")
    assert "has not seen the ground" in sim.logged("input_failed")[0]
    assert sim.true_position[0] < 1.0 - 0.25  # the front feet are short of the edge
    sim.walk((-0.3, 0, 0))
    sim.run(1.5)
    assert sim.mode == "walking"


@pytest.mark.parametrize("riser", [0.17, -0.17])
def test_a_true_map_with_scattered_holes_ends_no_walk_on_stairs(seeing, riser):
    sim = walking(seeing, {"world.stair_height": riser, "map.holes": 0.1}, seconds=8.5)
    assert not sim.logged("input_failed")
    assert sim.true_position[0] > 2.5
