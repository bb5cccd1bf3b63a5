"""Other people's policies import as their authors run them."""

import math
import re
from pathlib import Path

import pytest
from shared_data import SHARED, needs_shared

from legbridge import Estimator, Policy, Robot, Simulation
from legbridge.importers.policies.trial import QuickTrials, try_getting_up
from legbridge.sim.scoring.walk import get_up

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore:.*torch.jit")]
POLICIES = SHARED / "policies"
MANUAL = Path(__file__).parents[2] / "docs/importing.md"
MIXED_ORDERS = "--observed-joint-order by-leg --flip-hips observed"


@pytest.mark.parametrize(
    ("words", "robot"),
    [
        ("cts", "go2"),
        ("robot-lab/policy/b2", "b2"),
        ("quadruped-ros2-control/a1_description", "a1"),
        ("quadruped-ros2-control/go2_description", "go2"),
        ("legged-gym-45 --preset legged-gym-45", "go2"),
        ("crouched --preset isaaclab-45 --kp 20 --default-pose 0 1.1 -1.8", "go2"),
        (f"playground-go2 --preset playground {MIXED_ORDERS}", "go2"),
        ("facet --config facet.yaml", "go2"),
        ("../cases/export-without-normaliser", "go2"),
    ],
)
def test_a_public_policy_walks(write, import_with, words, robot):
    contract = re.search(r"```yaml\n(# facet.yaml.*?)```", MANUAL.read_text(), re.S)[1]
    write({"facet.yaml": contract})
    imported = import_with(f"{POLICIES}/{words}")
    assert not imported.defect
    policy = Policy(imported.bundle())
    assert policy.robot.name == robot
    assert QuickTrials(policy).walk(policy).walks


@pytest.mark.long
def test_robot_labs_policy_gets_up_but_at_times_too_wildly(import_with, tmp_path):
    path = tmp_path / "get_up.onnx"
    path.write_bytes(import_with(f"{POLICIES}/robot-lab/policy/go2 --get-up").bundle())
    unhindered = {"get_up_policy": str(path), "get_up.max_joint_speed": 40.0}
    for roll in (math.pi / 2, -math.pi / 2, math.pi):
        sim = Simulation([], parameters=unhindered, sim={"builtin.start": "released"})
        assert get_up(sim, roll)[0] is None

    trial = try_getting_up(path.read_bytes(), Robot.load(), Estimator.load())
    failures = [str(one) for one in trial.failures["side"] + trial.failures["back"]]
    assert trial.passes
    assert failures and all("overspeed" in one for one in failures)


def test_scales_that_make_a_wrong_pose_move_are_no_walk(import_with):
    scales = "--scale angular_velocity=0.2 --scale joint_velocity=0.05"
    imported = import_with(f"{POLICIES}/crouched --preset isaaclab-45 --kp 20 {scales}")
    policy = Policy(imported.bundle())
    assert not QuickTrials(policy).walk(policy).walks
