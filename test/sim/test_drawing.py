"""The report draws the model that was checked."""

import mujoco
import numpy as np

from legbridge import Robot
from legbridge.sim.drawing import model_shapes
from legbridge.sim.robot_model import build_spec

BOX = mujoco.mjtGeom.mjGEOM_BOX


def test_a_mast_a_foot_and_a_kerb_are_drawn_where_the_model_has_them():
    robot = Robot.load("a1")
    spec = build_spec(robot)
    mast = spec.body("base").add_body(pos=[0.1, 0, 0.3])
    mast.add_geom(type=BOX, size=[0.01, 0.02, 0.25])
    spec.worldbody.add_geom(type=BOX, size=[0.5, 1, 0.05], pos=[2, 0, 0.05])
    links, scenery = model_shapes(spec.compile(), robot)
    drawn = {"mast": links["base"][-1], "foot": links["RL_calf"][-1]}
    np.testing.assert_allclose(drawn["mast"].size, [0.02, 0.04, 0.5])
    np.testing.assert_allclose(drawn["mast"].position, [0.1, 0, 0.3], atol=1e-9)
    assert drawn["foot"].kind == "sphere"
    np.testing.assert_allclose(
        drawn["foot"].position, robot.foot_positions[3], atol=1e-9
    )
    (kerb,) = scenery
    np.testing.assert_allclose([kerb.size, kerb.position], [[1, 2, 0.1], [2, 0, 0.05]])
