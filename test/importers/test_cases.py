"""Imports that have gone wrong for people, each of a kind of its own."""

import shlex
import shutil

import numpy as np
import pytest
import yaml
from networks import linear, matrix, model
from onnx.helper import make_node
from shared_data import SHARED, needs_shared

from legbridge import Policy
from legbridge.cli.main import main
from legbridge.errors import InputError
from legbridge.importers.policies.readings import differences

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore:.*torch.jit")]
CASES = SHARED / "cases"
SOUND = SHARED / "policies/unitree-rl-lab"
ITS_FLAGS = (
    "--preset isaaclab-45 --scale angular_velocity=0.2 --scale joint_velocity=0.05"
)
JOINT_TERMS = "joint_position,joint_velocity,last_action"
CLEAN_RL = (
    f"{CASES}/cleanrl-checkpoint --preset legged-gym-45 --activation elu --observation "
    "angular_velocity,command,gravity,absolute_joint_position,joint_velocity,last_action"
)


@pytest.fixture
def run(capsys, tmp_path):
    def run(words):
        status = main(["import", *shlex.split(words), "-o", str(tmp_path / "out.onnx")])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("case", "note"),
    [
        ("arm-in-env-yaml", "arm_shoulder, arm_elbow"),
        ("motor-order-pose", "only in motor order"),
        ("exports-disagree", "policy.onnx and policy.pt hold different weights"),
        ("unused-input", "'priv' reaches no output"),
    ],
)
def test_it_imports_as_the_sound_policy_does_with_a_note(import_with, case, note):
    sound = import_with(str(SOUND))
    imported = import_with(f"{CASES}/{case}")
    assert note in " ".join(imported.warnings)
    assert note not in " ".join(sound.warnings)
    assert set(differences(imported.contract, sound.contract)) <= {
        "observation",
        "target_clip",
    }
    assert imported.contract.observation_size == 45


def test_an_arms_actuator_is_passed_over_but_another_robots_knees_are_not(
    write, import_with
):
    text = (CASES / "arm-in-env-yaml/env.yaml").read_text()
    arm = "    actuators:\n      arm: {joint_names_expr: [arm_.*], stiffness: 80}\n"
    write(
        {"policy.onnx": linear(), "env.yaml": text.replace("    actuators:\n", arm, 1)}
    )
    assert import_with(".").contract.kp == (25,) * 12
    write({"env.yaml": text.replace(".*_calf_joint: -1.5", ".*_knee: -1.5")})
    with pytest.raises(InputError, match="matches no joint"):
        import_with(".")


def test_a_range_is_widened_only_by_its_own_curriculum(import_with, tmp_path):
    shutil.copytree(CASES / "yaw-range-never-trained", tmp_path / "run")
    trained = ((-1, 1), (-0.4, 0.4), (-0.1, 0.1))
    assert import_with("run").contract.command_ranges == trained
    shutil.copy(SOUND / "deploy.yaml", tmp_path / "run")
    assert import_with("run").contract.command_ranges == trained


def test_a_file_with_renamed_keys_gives_the_rest_and_names_the_flags(import_with):
    words = f"{CASES}/renamed-deploy-keys/deploy/pre_train/go2/motion.pt"
    words += " --scale angular_velocity=0.25 --scale joint_position=1"
    with pytest.raises(
        InputError, match=r"--scale command=X.*--scale joint_velocity=X"
    ):
        import_with(words)
    scales = "--scale command=2,2,0.25 --scale joint_velocity=0.05"
    assert import_with(f"{words} {scales}").contract.kp == (20,) * 12


def test_roll_pitch_and_yaw_are_a_term_and_no_other_is_suggested(run):
    words = f"{CASES}/euler-angles {ITS_FLAGS} --observation angular_velocity,"
    assert run(f"{words}rpy,command,{JOINT_TERMS}")[0] == 0
    status, text = run(f"{words}euler_xy,command,{JOINT_TERMS}")
    assert status == 2
    assert "rpy" in text
    assert "nearest" not in text


def test_cleanrls_actor_stands_behind_its_normaliser(import_with):
    import torch

    (path,) = (CASES / "cleanrl-checkpoint").glob("*.pt")
    saved = torch.load(path, "cpu")
    seen = torch.randn(45, generator=torch.Generator().manual_seed(0))
    x = (seen - saved["obs_rms.running_mean"]) / (
        saved["obs_rms.running_var"] + 1e-8
    ).sqrt()
    for index in (0, 2, 4, 6):
        x = torch.nn.functional.elu(x) if index else x
        x = saved[f"actor_mean.{index}.weight"] @ x + saved[f"actor_mean.{index}.bias"]
    policy = Policy(import_with(CLEAN_RL).bundle())
    assert policy.act(seen.numpy()) == pytest.approx(x.numpy(), abs=1e-3)


def test_a_recurrent_export_without_its_state_fails_although_it_walks(run):
    status, text = run(f"{CASES}/lstm-without-state")
    assert status == 1
    assert "its LSTM loses its memory at every step" in text


def test_a_policy_that_outputs_gains_is_refused_for_that(write, import_with):
    nodes = [make_node("MatMul", ["obs", "w"], [name]) for name in ("actions", "kp")]
    outputs = {"actions": [1, 12], "kp": [1, 12]}
    named = model(nodes, {"obs": [1, 45]}, outputs, w=matrix(45))
    for network in (named, linear(actions=16), linear(actions=36)):
        write({"a.onnx": network})
        with pytest.raises(InputError, match="a bundle has fixed gains") as refusal:
            import_with("a.onnx --preset genesis")
        assert "another set of joints" not in str(refusal.value)


def test_a_stated_contract_that_falls_puts_the_robots_model_in_doubt(run):
    case = CASES / "right-contract-called-wrong"
    status, text = run(f"{case}/run --robot {case}/robot/spot.xml")
    assert status == 1
    assert "suspect our model of the robot" in text
    assert "kg in place of 50 kg it walks" in text
    assert "was 45 N m in training, and is 1000 N m here" in text
    assert "--kp" not in text


@pytest.mark.long
def test_a_stated_contract_that_falls_on_any_model_gets_a_fix(run, write, tmp_path):
    deploy = yaml.safe_load((SOUND / "deploy.yaml").read_text())
    velocity = deploy["observations"]["joint_vel_rel"]
    velocity["scale"] = np.ones(12).tolist()
    write(
        {
            "run/deploy.yaml": deploy,
            "run/policy.onnx": (SOUND / "policy.onnx").read_bytes(),
        }
    )
    assert "--scale joint_velocity=0.05: then it walks" in run(f"{tmp_path}/run")[1]


@pytest.mark.long
def test_no_fix_is_named_for_a_bad_walk_that_a_pose_only_trims(run):
    status, text = run(CLEAN_RL)
    assert status == 1
    assert "seems to be" not in text


@pytest.mark.long
def test_any_order_of_the_terms_is_found(run):
    order = "last_action,gravity,joint_position,command,joint_velocity,angular_velocity"
    text = run(f"{SOUND}/policy.onnx {ITS_FLAGS} --observation {order}")[1]
    assert f"--observation angular_velocity,gravity,command,{JOINT_TERMS}: then" in text
