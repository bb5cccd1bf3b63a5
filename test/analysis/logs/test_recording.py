"""`legbridge.Recording`, on what a simulated bridge has recorded."""

import numpy as np
import pytest
from shared_data import SHARED, needs_shared
from simulated_runs import record

from legbridge import LegbridgeError, Recording


@pytest.mark.parametrize("driver", ["unitree", "joint_state"])
def test_it_holds_what_the_bridge_saw_and_did(driver):
    seen = {}

    def look(run):
        seen.update(state=run.state, policy=run.policy, velocity=run.true_velocity)

    run = Recording.load(record(driver, look, 0.0, {"driver": driver}))

    for name in ("q", "dq", "tau", "quaternion", "gyro", "accel"):
        expected = getattr(seen["state"], name)
        np.testing.assert_allclose(getattr(run, name)[-1], expected, atol=1e-5)
    policy = seen["policy"]
    np.testing.assert_allclose(run.observations[-1], policy.observation, atol=1e-5)
    np.testing.assert_allclose(run.actions[-1], policy.action, atol=1e-5)
    np.testing.assert_allclose(run.kp[-1], policy.kp)
    np.testing.assert_allclose(run.commands[-1], (0.5, 0, 0.2), atol=1e-6)
    assert run.commands[0, 0] < 0.1
    assert np.diff(run.step_time) == pytest.approx(policy.period, abs=0.005)
    assert set(run.policies) == {"trot"}
    np.testing.assert_allclose(run.reference.velocity[-1], seen["velocity"], atol=0.1)
    modes = [event.message for event in run.events if event.name == "mode"]
    assert modes == ["idle", "taking_over", "rising", "standing", "walking"]
    assert run.parameters["driver"] == driver
    assert run.robot.name == "go2"


@needs_shared
def test_a_recording_of_the_first_release_opens_as_a_go2_without_steps():
    path = SHARED / "released" / "ec34ddc" / "walk.mcap"
    run = Recording.load(path)
    assert run.q.shape == (4003, 12)
    assert run.actions.shape == (0, 12)
    assert "walk accepted (service)" in [event.message for event in run.events]
    with pytest.raises(LegbridgeError, match="recorded on the robot go2, not b2"):
        Recording.load(path, robot="b2")
