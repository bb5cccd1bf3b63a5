"""Finding the files, and what wins when they disagree."""

import numpy as np
import pytest
from networks import BLIND, BY_JOINT, BY_LEG, BY_MOTOR, linear, random_state
from trainer_files import (
    RL_SAR_BASE,
    deploy_yaml,
    env_yaml,
    gym_deploy_yaml,
    mjlab_metadata,
    rl_sar_section,
)

from legbridge import Policy
from legbridge.errors import InputError
from legbridge.importers.policies.search import candidates, choose_weights

PICKLE = b"\x80\x02"


def test_bare_weights_are_never_guessed_from_their_size(import_folder):
    with pytest.raises(InputError, match=r"--preset isaaclab\|.*Ignored notes\.yaml"):
        import_folder({"notes.yaml": "author: me"}, size=48)
    with pytest.raises(
        InputError, match=r"takes 45 values, but the observation has 48"
    ):
        import_folder({}, "--preset isaaclab")
    with pytest.raises(InputError, match="--history 5"):
        import_folder({}, "--preset legged-gym-45", 225)


def test_files_that_disagree_need_a_choice(import_folder):
    files = {"env.yaml": env_yaml(), "deploy.yaml": {**deploy_yaml(), "step_dt": 0.01}}
    with pytest.raises(
        InputError, match="disagree on period; choose one with --config"
    ):
        import_folder(files)
    imported = import_folder({}, "--config deploy.yaml")
    assert imported.contract.period == 0.01
    assert imported.ignored == ["env.yaml: deploy.yaml states the observation instead"]


def test_a_file_that_is_not_used_is_mentioned(import_folder):
    files = {
        "env.yaml": "a: [",
        "deploy.yaml": deploy_yaml(),
        "notes.yaml": "author: me",
        "gains.yaml": "kp: 30",
    }
    imported = import_folder(files)
    assert "env.yaml: line 1" in imported.warnings[0]
    assert imported.ignored == [
        "gains.yaml: it states no observation; --config applies it",
        "notes.yaml: it is of an unknown kind",
    ]


def test_flags_win_over_config_which_wins_over_the_folder(import_folder):
    files = {"deploy.yaml": deploy_yaml(), "mine.yaml": "kp: 31\nkd: 2"}
    found = import_folder(files, "--config mine.yaml --kd 3").contract
    assert (found.kp[0], found.kd[0], found.action_scale[0]) == (31, 3, 0.25)


@pytest.mark.parametrize(
    ("agreeing", "contradicting", "stated"),
    [
        ("--rate 50", "--rate 100", "50 Hz"),
        ("--kd 0.5", "--kd 1", "0.5"),
        ("--joint-order by-joint", "--joint-order motor", "by-joint"),
        ("--scale joint_velocity=0.05", "--scale joint_velocity=1", "0.05"),
    ],
)
def test_flags_that_contradict_the_files_warn(
    import_folder, agreeing, contradicting, stated
):
    assert not import_folder({"deploy.yaml": deploy_yaml()}, agreeing).warnings
    warning = import_folder({}, contradicting).warnings[0]
    assert warning.startswith(f"{contradicting} contradicts deploy.yaml")
    assert f"which says {stated};" in warning


def test_legs_with_different_gains_warn(import_folder):
    metadata = mjlab_metadata()
    warnings = import_folder({}, "--rate 50", metadata=metadata).warnings
    assert "different gains" not in "".join(warnings)
    metadata["joint_stiffness"] = ",".join(["20"] * 8 + ["40"] * 4)
    warning = import_folder({}, "--rate 50", metadata=metadata).warnings[-1]
    assert "the legs have different gains" in warning
    assert "--kp 20 20 40" in warning


def test_a_preset_keeps_its_scales_and_pose_under_other_orders(import_folder):
    terms = ",".join(BLIND[::-1])
    flags = f"--preset legged-gym --observation {terms} --joint-order motor"
    found = import_folder({}, flags).contract
    assert [term.scale[0] for term in found.observation] == [1, 0.05, 1, 2, 1, 0.25]
    assert found.default_pose[:4] == (-0.1, 0.8, -1.5, 0.1)


def test_reversing_the_hip_axes_mirrors_what_the_policy_sees_and_does(import_folder):
    plain = Policy(import_folder({}, "--preset genesis").bundle())
    flipped = Policy(import_folder({}, "--preset genesis --flip-hips axis").bundle())
    state = random_state(np.random.default_rng(0))
    sign = np.array([-1, 1, 1] * 4)
    expected = sign * plain.step(state, (0, 0, 0), (1, 0, 0)).q
    state.q = sign * state.q
    state.dq = sign * state.dq
    assert flipped.step(state, (0, 0, 0), (1, 0, 0)).q == pytest.approx(expected)


def test_the_hips_default_angles_are_mirrored_on_request(import_folder):
    posed = import_folder({}, "--preset legged-gym-45 --flip-hips pose").contract
    assert posed.joints == BY_LEG
    assert (posed.default_pose[0], posed.action_offset) == (-0.1, None)
    flags = "--preset legged-gym-45 --flip-hips observed --observed-joint-order motor"
    observed = import_folder({}, flags).contract
    assert (observed.default_pose[0], observed.action_offset[0]) == (-0.1, 0.1)
    assert observed.observation[3].joints == BY_MOTOR


def test_the_configuration_is_found_from_each_part_of_a_run(write, import_with):
    other_robot = {**gym_deploy_yaml(), "policy_path": "pre_train/g1/policy.onnx"}
    write(
        {
            "run/params/env.yaml": env_yaml(),
            "run/exported/policies/policy.onnx": linear(),
            "go2/base.yaml": RL_SAR_BASE,
            "go2/mine/config.yaml": {"go2/mine": rl_sar_section()},
            "go2/mine/policy.onnx": linear(),
            "go2/mine/other.onnx": linear(),
            "deploy/pre_train/go2/policy.onnx": linear(),
            "deploy/deploy_real/configs/go2.yaml": gym_deploy_yaml(),
            "deploy/deploy_real/configs/g1.yaml": other_robot,
        }
    )
    sources = ("run", "run/exported", "run/exported/policies/policy.onnx")
    for source in (*sources, "go2", "go2/mine", "deploy"):
        imported = import_with(source)
        assert imported.contract.joints == BY_JOINT
    assert imported.ignored[0].endswith("g1.yaml: it is for g1/policy.onnx")
    with pytest.raises(InputError, match=r"several runs \(deploy/pre_train/go2, go2"):
        import_with(".")


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (["model_950.pt", "model_1000.pt", "estimator.pth"], "model_1000.pt"),
        (["model_950.pt", "exported/a.onnx"], "a.onnx"),
        (["checkpoints/agent_90.pt", "checkpoints/agent_100.pt"], "agent_100.pt"),
        (["checkpoints/agent_90.pt", "checkpoints/best_agent.pt"], "best_agent.pt"),
        (["nn/last_go2_ep_50_rew_9.pth", "nn/go2.pth"], "go2.pth"),
    ],
)
def test_a_folder_gives_its_export_or_else_a_checkpoint(tmp_path, write, files, chosen):
    write({name: linear() if name.endswith("onnx") else PICKLE for name in files})
    assert choose_weights(tmp_path, candidates(tmp_path), []).path.name == chosen


def test_a_folder_with_no_network_or_with_several_is_refused(write, import_with):
    with pytest.raises(InputError, match=r"no \.onnx"):
        import_with(".")
    write({"a.onnx": linear(), "b.onnx": linear()})
    with pytest.raises(InputError, match=r"several networks \(a.onnx, b.onnx\)"):
        import_with(".")
