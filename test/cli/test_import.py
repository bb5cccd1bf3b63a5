import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from networks import BY_MOTOR, linear, random_state
from shared_data import SHARED, needs_shared

from legbridge import Policy
from legbridge.cli.main import main
from legbridge.files import shipped
from legbridge.importers.policies.bundle import import_policy
from legbridge.policy.onnx_model import open_session
from legbridge.rotations import rotation_matrix

POLICIES = SHARED / "policies"
DLS = """
action_clip: 3
action_filter: {weight: 0.8, previous: action}
observation: [base_velocity, angular_velocity, gravity, command, joint_position,
  joint_velocity, last_action,
  {name: leg_clock, frequency: 1.4, offsets: [0, 0.5, 0.5, 0], stand_below: 0.01}]
history: {length: 5, layout: frame, order: oldest_first, fill: zeros}
"""
TROT = shipped("models/go2_policy.onnx")


@pytest.fixture
def run(capsys):
    def run(*words):
        status = main([str(word) for word in words])
        return status, "".join(capsys.readouterr())

    return run


def test_a_bundle_is_inspected_edited_and_imported_again(run, tmp_path):
    status, text = run("inspect")
    assert status == 0
    assert "from the estimator" in text
    assert "provenance:" not in text
    assert "provenance:" in run("inspect", "--provenance")[1]
    ranges = ((0, 1), (-0.5, 0.5), (-1, 1))
    edited = re.sub("command_ranges: .*", f"command_ranges: {json.dumps(ranges)}", text)
    config = tmp_path / "c.yaml"
    config.write_text(edited)
    status, text = run("import", TROT, "--config", config, "-o", tmp_path / "new.onnx")
    assert status == 0
    assert "it walks (forwards" in text
    assert "warning" not in text
    old = Policy.load().contract.to_dict()
    new = Policy.load(tmp_path / "new.onnx").contract.to_dict()
    assert new.pop("provenance").items() >= old.pop("provenance").items()
    assert new == {**old, "command_ranges": ranges}


def test_a_policy_that_falls_is_still_written_and_its_mistake_is_named(run, tmp_path):
    output = tmp_path / "new.onnx"
    status, text = run("import", TROT, "--joint-order", "by-joint", "-o", output)
    assert status == 1
    assert "failed its trial" in text
    assert "again with --joint-order motor: then it walks" in text
    assert Policy.load(output).contract.joints[1] == "FR_hip_joint"
    assert "# It failed its trial: in simulation it" in run("inspect", output)[1]
    assert run("import", output, "--joint-order", "motor", "-o", output)[0] == 0
    assert "# It passed its trial." in run("inspect", output)[1]


@pytest.mark.long
def test_a_bundle_is_marked_as_a_get_up_policy_and_tried_as_one(run, tmp_path):
    status, text = run("import", TROT, "--get-up", "-o", tmp_path / "new.onnx")
    assert status == 1
    assert "from its back in 0 of 4 tries" in text
    assert Policy.load(tmp_path / "new.onnx").contract.purpose == "get-up"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "--preset"),
        (["--preset", "isaaclab"], "takes 45 values"),
        (["--preset", "genesis", "--rate", "0"], "--rate must be from"),
        (["--preset", "genesis", "--kp", "nan"], "kp must be a finite number"),
        (["--preset", "genesis", "--joint-order", "byleg"], "'by-leg'"),
        (["--preset", "genesis", "--history", "2,newest"], "'newest_first'"),
        (
            ["--preset", "genesis", "--history", "2", "--history", "term,first"],
            "history's order",
        ),
        (["--preset", "genesis", "--scale", "command"], "NAME=VALUE"),
        (
            ["--preset", "genesis", "--scale", "base_velocity=2"],
            "unknown term in --scale",
        ),
        (["--preset", "genesis", "--gait-period", "1"], "no gait clock"),
        (["--preset", "genesis", "--estimator", "absent.onnx"], "absent.onnx"),
        (
            ["--preset", "genesis", "--config", "absent.yaml"],
            "absent.yaml: no such file",
        ),
    ],
)
def test_a_refusal_is_one_line_and_leaves_the_output_as_it_was(
    run, tmp_path, flags, words
):
    (tmp_path / "a.onnx").write_bytes(linear().SerializeToString())
    (tmp_path / "out.onnx").write_text("precious")
    status, text = run(
        "import", tmp_path / "a.onnx", *flags, "-o", tmp_path / "out.onnx"
    )
    assert status == 2
    assert words in text
    assert text.count("\n") == 1
    assert (tmp_path / "out.onnx").read_text() == "precious"


def test_the_trial_walk_calls_a_term_of_the_users(run, tmp_path):
    (tmp_path / "a.onnx").write_bytes(linear(2).SerializeToString())
    config = tmp_path / "c.txt"
    config.write_text("observation: [{name: external, source: wind, points: 2}]")
    (tmp_path / "wind.py").write_text(
        "class Wind:\n"
        "    def __init__(self, robot): pass\n"
        "    def __call__(self, state, estimate, command):\n"
        f"        open({str(tmp_path / 'called')!r}, 'w').close()\n"
        "        return [1, 2]\n"
    )
    params = tmp_path / "bridge.txt"
    output = tmp_path / "out.onnx"
    flags = ["--preset", "genesis", "--config", config, "--params", params]

    def run_with(name):
        terms = {"inputs.terms": [f"wind={tmp_path / 'wind.py'}:{name}"]}
        params.write_text(json.dumps({"bridge": {"ros__parameters": terms}}))
        return run("import", tmp_path / "a.onnx", *flags, "-o", output)

    assert run_with("Absent")[0] == 2
    assert not output.exists()
    status, text = run_with("Wind")
    assert status == 1
    assert (tmp_path / "called").exists()
    assert "not tried with terms of your own" in text


def test_the_source_is_never_overwritten(run, tmp_path):
    (tmp_path / "policy.onnx").write_bytes(linear().SerializeToString())
    status, text = run(
        "import", tmp_path, "--preset", "genesis", "-o", tmp_path / "policy.onnx"
    )
    assert status == 2 and "would replace" in text
    assert (tmp_path / "policy.onnx").read_bytes() == linear().SerializeToString()


def test_onnx_imports_without_torch(tmp_path):
    words = ["import", str(TROT), "-o", str(tmp_path / "new.onnx")]
    code = (
        "import sys; sys.modules['torch'] = None; "
        f"from legbridge.cli.main import main; sys.exit(main({words}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def original_network(folder, spec):
    if spec["format"] == "torchscript":
        import torch

        module = torch.jit.load(folder / spec["weights"])
        return lambda x: module(torch.from_numpy(x)).detach().numpy()
    import onnx

    session = open_session(onnx.load(next(folder.glob("*.onnx"))).SerializeToString())
    return lambda x: session.run(None, {"obs": x})[0]


def stated_frame(spec, motors, time, step, last_action):
    state, velocity, command = step
    is_moving = np.linalg.norm(command) > 0
    angle = 2 * np.pi * time / 0.6
    leg_phases = (1.4 * time + np.array([0, 0.5, 0.5, 0])) % 1
    values = {
        "lin_vel": velocity,
        "ang_vel": state.gyro,
        "gravity": -rotation_matrix(state.quaternion)[2],
        "command": command,
        "joint_pos_rel": state.q[motors] - spec["default_pos"],
        "joint_vel": state.dq[motors],
        "last_action": last_action,
        "phase_sin_cos": is_moving * np.array([np.sin(angle), np.cos(angle)]),
        "leg_clock": leg_phases if is_moving else -np.ones(4),
    }
    return np.concatenate(
        [values[term["term"]] * np.array(term.get("scale", 1)) for term in spec["obs"]]
    )


def stated_targets(folder, steps):
    """The targets and gains by the sample's own spec.json, without the importer."""
    spec = json.loads((folder / "spec.json").read_text())
    network = original_network(folder, spec)
    motors = [BY_MOTOR.index(name) for name in spec["joints"]]
    length = spec.get("history", {"length": 1})["length"]
    limit = spec.get("clip_action", np.inf)
    weight = spec.get("action_filter", 1)
    last_action = np.zeros(12)
    frames = []
    for index, step in enumerate(steps):
        frame = stated_frame(spec, motors, index * spec["dt"], step, last_action)
        frames = [*(frames or [0 * frame] * length)[1:], frame]
        observation = np.concatenate(frames)[None].astype(np.float32)
        action = np.clip(network(observation)[0], -limit, limit)
        filtered = weight * action + (1 - weight) * last_action
        last_action = action
        target = spec["default_pos"] + spec["action_scale"] * filtered
        rows = np.broadcast_arrays(target, spec["kp"], spec["kd"])
        yield np.array(rows)[:, np.argsort(motors)]


@needs_shared
@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("source", "config", "preset"),
    [
        ("isaaclab-flat-jit", None, None),
        ("unitree-rl-lab", None, None),
        ("unitree-rl-lab", "env.yaml", None),
        ("unitree-rl-lab/policy.pt", "deploy.yaml", None),
        ("mjlab", None, None),
        ("mjlab-metadata", None, None),
        ("legged-gym", None, "legged-gym"),
        ("playground-go1", None, "playground"),
        ("dls-estimator/model_7950.pt", "ours", None),
    ],
)
def test_a_public_policy_does_what_its_spec_says(tmp_path, source, config, preset):
    folder = POLICIES / source.partition("/")[0]
    shutil.copytree(
        folder,
        tmp_path / folder.name,
        ignore=shutil.ignore_patterns("spec.json", "SOURCE.md"),
    )
    (tmp_path / "ours").write_text(DLS)
    configs = (
        [tmp_path / "ours" if config == "ours" else tmp_path / folder.name / config]
        if config
        else []
    )
    policy = Policy(import_policy(tmp_path / source, configs, preset).bundle())
    rng = np.random.default_rng(0)
    steps = [
        (
            random_state(rng),
            rng.normal(0, 0.3, 3),
            rng.uniform(0.2, 0.5, 3) * (k % 4 > 0),
        )
        for k in range(12)
    ]
    for step, expected in zip(steps, stated_targets(folder, steps)):
        motors = policy.step(*step)
        assert np.array([motors.q, motors.kp, motors.kd]) == pytest.approx(
            expected, abs=1e-3
        )


@needs_shared
def test_mjlabs_onnx_file_alone_asks_only_for_the_rate_and_the_gait_period(
    run, tmp_path
):
    shutil.copy(POLICIES / "mjlab-metadata/policy.onnx", tmp_path)
    status, text = run("import", tmp_path / "policy.onnx", "-o", tmp_path / "out.onnx")
    assert status == 2 and re.findall(r"\((--[\w-]+)", text) == [
        "--rate",
        "--gait-period",
    ]
