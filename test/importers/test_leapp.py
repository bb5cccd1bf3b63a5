"""Exports that the real leapp package makes, against that package's own runtime."""

import shutil

import leapp
import numpy as np
import pytest
import torch
import yaml
from leapp import InputKindEnum as In
from leapp import OutputKindEnum as Out
from leapp import TensorSemantics, annotate
from networks import BY_MOTOR, random_state
from shared_data import SHARED, needs_shared

from legbridge import Policy
from legbridge.cli.main import main
from legbridge.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")
TASK = "Isaac-Velocity-Flat-Unitree-Go2-v0"
LEGS = ("FL", "FR", "RL", "RR")
JOINTS = [f"{leg}_{part}_joint" for part in ("hip", "thigh", "calf") for leg in LEGS]
MOTORS = [BY_MOTOR.index(name) for name in JOINTS]
POSE = torch.tensor([[0.1, -0.1, 0.1, -0.1, 0.8, 0.8, 1, 1, -1.5, -1.5, -1.5, -1.5]])
COMMAND = ["lin_vel_x", "lin_vel_y", "ang_vel_z"]
TWIST = [f"{kind}_vel_{axis}" for kind in ("lin", "ang") for axis in "xyz"]


def given(node, name, kind, elements, connection=None, shape=None):
    """An input as Isaac Lab declares it."""
    extra = {"isaaclab_connection": connection or f"state:robot:{name}"}
    example = torch.randn(shape or (1, len(elements)))
    names = None if shape else list(elements)
    semantics = TensorSemantics(
        name=name, ref=example, kind=kind, element_names=names, extra=extra
    )
    return annotate.input_tensors(node, semantics)


def finish(targets, backend, kp=None, stiffness=25.0):
    def joints(name, values, kind):
        return TensorSemantics(name=name, ref=values, kind=kind, element_names=JOINTS)

    outputs = [joints("targets", targets, Out.JOINT_POSITION)]
    fixed = [joints("kd", torch.full((1, 12), 0.5), Out.KD)]
    if kp is None:
        fixed.append(joints("kp", torch.full((1, 12), stiffness), Out.KP))
    else:
        outputs.append(joints("kp", kp, Out.KP))
    annotate.output_tensors(TASK, outputs, static_outputs=fixed, export_with=backend)
    leapp.stop()
    leapp.compile_graph(
        visualize=False, validate=False, graph_configs=leapp.GraphConfigs(frequency=50)
    )


def start(folder):
    torch.manual_seed(0)
    leapp.start(name="policy", save_path=str(folder))
    return folder / "policy"


def recurrent_export(folder, backend):
    """Two nodes, with state that does not start at zero, and joints in two orders."""
    encoder, head = torch.nn.Linear(34, 16), torch.nn.Linear(34, 12)
    memory = torch.nn.Linear(32, 16)
    export = start(folder)
    parts = [
        given("sense", "joint_pos", In.JOINT_POSITION, JOINTS) - POSE,
        0.05 * given("sense", "joint_vel", In.JOINT_VELOCITY, BY_MOTOR),
        given("sense", "root_quat_w", In.BODY_ROTATION, ["qx", "qy", "qz", "qw"]),
        given("sense", "root_lin_vel_b", In.BODY_LINEAR_VELOCITY, "xyz"),
        given("sense", "root_ang_vel_b", In.BODY_ANGULAR_VELOCITY, "xyz"),
    ]
    features = torch.tanh(encoder(torch.cat(parts, 1)))
    annotate.output_tensors("sense", {"features": features}, export_with=backend)
    features = annotate.input_tensors(TASK, {"features": features})
    twist = given(TASK, "twist", In.COMMAND_BODY_VELOCITY, TWIST, "command:twist")
    first = {"hidden": torch.ones(1, 16), "last_action": torch.full((1, 12), 0.3)}
    hidden, last_action = annotate.state_tensors(TASK, first)
    hidden = torch.tanh(memory(torch.cat([features, hidden], 1)))
    action = head(torch.cat([hidden, twist, last_action], 1))
    annotate.update_state(TASK, {"hidden": hidden, "last_action": action})
    finish(POSE + 0.25 * action, backend)
    return export


def small_export(folder, connection=None, kp=lambda action: None, **options):
    network = torch.nn.Linear(3, 12)
    export = start(folder)
    kind = In.BODY_LINEAR_VELOCITY
    action = network(given(TASK, "root_lin_vel_b", kind, "xyz", connection))
    finish(POSE + action, "onnx-torchscript", kp(action), **options)
    return export


@pytest.mark.parametrize(
    "backend", [pytest.param("onnx", marks=pytest.mark.long), "onnx-torchscript", "jit"]
)
def test_a_bundle_acts_as_leapps_runtime_for_200_steps(tmp_path, import_with, backend):
    export = recurrent_export(tmp_path, backend)
    imported = import_with("policy")
    policy = Policy(imported.bundle())
    assert policy.period == 0.02
    assert policy.uses_estimate
    assert policy.default_pose[MOTORS] == pytest.approx(POSE[0].numpy())
    assert "named in" in imported.robot_reason

    runtime = leapp.InferenceManager(str(export / "policy.yaml"))
    rng = np.random.default_rng(0)
    for _ in range(200):
        state = random_state(rng)
        velocity, command = rng.normal(0, 0.4, (2, 3))
        inputs = {
            "sense/joint_pos": state.q[MOTORS],
            "sense/joint_vel": state.dq,
            "sense/root_quat_w": np.roll(state.quaternion, -1),
            "sense/root_lin_vel_b": velocity,
            "sense/root_ang_vel_b": state.gyro,
            f"{TASK}/twist": np.insert(command, 2, [0, 0, 0]),
        }
        with torch.no_grad():
            theirs = runtime.run_policy(
                {name: torch.tensor(one[None]).float() for name, one in inputs.items()}
            )
        ours = policy.step(state, velocity, command)
        for name, values in (("targets", ours.q), ("kp", ours.kp), ("kd", ours.kd)):
            expected = theirs[f"{TASK}/{name}"][0].numpy()
            assert values[MOTORS] == pytest.approx(expected, abs=1e-4)


@needs_shared
def test_isaac_labs_stock_policy_walks_with_no_flags(tmp_path, capsys):
    (weights,) = (SHARED / "policies/isaaclab-flat-jit").rglob("*.pt")
    layers = torch.jit.load(weights).state_dict()
    export = start(tmp_path)
    parts = [
        given(TASK, "root_lin_vel_b", In.BODY_LINEAR_VELOCITY, "xyz"),
        given(TASK, "root_ang_vel_b", In.BODY_ANGULAR_VELOCITY, "xyz"),
        given(TASK, "projected_gravity_b", In.VECTOR3D, "xyz"),
        given(TASK, "cmd", In.COMMAND_BODY_VELOCITY, COMMAND, "command:base_velocity"),
        given(TASK, "joint_pos", In.JOINT_POSITION, JOINTS) - POSE,
        given(TASK, "joint_vel", In.JOINT_VELOCITY, JOINTS),
    ]
    last_action = annotate.state_tensors(TASK, {"last_action": torch.zeros(1, 12)})
    x = torch.cat([*parts, last_action], 1)
    for index in (0, 2, 4, 6):
        x = torch.nn.functional.elu(x) if index else x
        x = x @ layers[f"mlp.{index}.weight"].T + layers[f"mlp.{index}.bias"]
    annotate.update_state(TASK, {"last_action": x})
    finish(POSE + 0.25 * x, "onnx-torchscript")
    assert main(["import", str(export), "-o", str(tmp_path / "out.onnx")]) == 0
    assert "it walks (forwards 0.4" in capsys.readouterr().out


def test_a_height_scan_is_made_of_the_scanners_pose_and_its_hits(tmp_path, import_with):
    export = start(tmp_path)
    scanner = "state:height_scanner"
    origin = given(TASK, "origin", In.BODY_POSITION, "xyz", f"{scanner}:pos_w")
    kind = "state/sensor/ray_hit_position"
    hits = given(TASK, "hits", kind, (), f"{scanner}:ray_hits_w", (1, 187, 3))
    finish((origin[:, 2:] - hits[..., 2])[:, :12], "onnx-torchscript")
    with pytest.raises(InputError, match="--scan-grid"):
        import_with(str(export))
    policy = Policy(import_with(f"{export} --scan-grid isaaclab").bundle())
    heights = np.linspace(0.2, 0.4, 187)
    state = random_state(np.random.default_rng(0))
    targets = policy.step(state, [0] * 3, [0] * 3, height_scan=heights).q
    assert targets[MOTORS] == pytest.approx(heights[:12])


@needs_shared
def test_the_run_above_it_gives_the_gains_that_it_lacks(tmp_path, import_with):
    export = small_export(tmp_path, stiffness=0.0)
    with pytest.raises(InputError, match="--kp"):
        import_with(str(export))
    (tmp_path / "params").mkdir()
    shutil.copy(SHARED / "policies/unitree-rl-lab/env.yaml", tmp_path / "params")
    for source in (tmp_path, export / "policy.yaml", export / f"{TASK}.onnx"):
        contract = import_with(str(source)).contract
        assert contract.kp == (25,) * 12
        assert contract.command_ranges[1] == (-0.4, 0.4)
        assert [term.name for term in contract.observation] == ["base_velocity"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kp": lambda action: 25 + action}, "a bundle has fixed gains"),
        ({"connection": "state:robot:root_lin_vel_w"}, "is in the world frame"),
    ],
)
def test_what_the_bridge_cannot_do_is_refused(tmp_path, import_with, options, words):
    with pytest.raises(InputError, match=words):
        import_with(str(small_export(tmp_path, **options)))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda node: node["parameters"].update(sha256sum="0"), "SHA-256"),
        (lambda node: node["parameters"].update(model_path="../a.onnx"), "outside"),
        (lambda node: node["parameters"].update(backend="pt2"), "onnx or jit"),
        (lambda node: node["inputs"][0].update(shape=[1, 10**9]), "no walking policy"),
        (lambda node: node["inputs"][0].update(dtype="words"), "damaged"),
        (lambda node: node["inputs"][0].update(kind="state/wrench"), "--term"),
        (
            lambda node: node["outputs"][0].update(kind="target/joint/effort"),
            "positions",
        ),
    ],
)
def test_a_damaged_or_unfit_manifest_is_refused(tmp_path, import_with, change, words):
    path = small_export(tmp_path) / "policy.yaml"
    manifest = yaml.safe_load(path.read_text())
    change(manifest["models"][TASK])
    path.write_text(yaml.safe_dump(manifest, sort_keys=False))
    with pytest.raises(InputError, match=words):
        import_with(str(path))
