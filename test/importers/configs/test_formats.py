"""Every format gives the same contract for the same policy; and our own format."""

from dataclasses import replace

import pytest
import trainer_files as files
from networks import BLIND, BY_JOINT, BY_LEG, BY_MOTOR, contract
from shared_data import SHARED, needs_shared

from legbridge import Policy, Robot
from legbridge.errors import InputError
from legbridge.importers.policies.contract_yaml import contract_yaml
from legbridge.policy.terms import History, Term

RANGES = ((-1, 2), (-0.4, 0.4), (-1, 1))
CAUTIOUS = ((-0.5, 0.5), (-0.3, 0.3), (-0.5, 0.5))
SCALES = {"angular_velocity": 0.25, "joint_velocity": 0.05}
OURS = """
rate: 50
joints: by-joint
default_pose:
  {.L_hip_joint: 0.1, .R_hip_joint: -0.1, F._thigh_joint: 0.8, thigh: 1, calf: -1.5}
kp: [20, 20, 40]
kd: 5e-1
action_scale: 0.25
observation: [{name: angular_velocity, scale: 0.25}, gravity, command, joint_position,
  {name: joint_velocity, scale: 0.05}, last_action]
"""


@pytest.mark.parametrize(
    ("folder", "ranges"),
    [
        ({"params/env.yaml": files.env_yaml()}, RANGES),
        ({"any name.yml": files.deploy_yaml()}, RANGES),
        (
            {
                "params/env.yaml": files.env_yaml(),
                "params/deploy.yaml": files.deploy_yaml(),
                "io_descriptors/IO_descriptors.yaml": files.io_descriptors(),
                "unrelated.yaml": {"period": 3},
            },
            RANGES,
        ),
        ({"IO_descriptors.yaml": files.io_descriptors()}, CAUTIOUS),
        ({"go2.yaml": files.gym_deploy_yaml()}, CAUTIOUS),
        (
            {
                "config.yaml": {"go2/mine": files.rl_sar_section()},
                "base.yaml": files.RL_SAR_BASE,
            },
            CAUTIOUS,
        ),
        ({"mine.yaml": OURS}, CAUTIOUS),
        ({"mine.yaml": "\ufeff" + OURS.replace("\n", "\r\n")}, CAUTIOUS),
    ],
)
def test_each_format_gives_the_same_contract(import_folder, folder, ranges):
    imported = import_folder(folder)
    assert replace(imported.contract, provenance={}) == contract(
        joints=BY_JOINT,
        default_pose=files.POSE,
        kp=files.KP,
        observation=[Term(name, SCALES.get(name, 1)) for name in BLIND],
        command_ranges=ranges,
    )
    assert ("cautious" in "".join(imported.warnings)) == (ranges == CAUTIOUS)


def test_what_inspect_prints_reads_back_the_same(import_folder):
    scale = [1] * 11 + [2]
    grid = {"x": [-0.1, 0.3], "y": [0.2], "fastest": "y"}
    full = contract(
        robot=replace(Robot.load("a1"), name="mine", foot_radius=0.03),
        purpose="get-up",
        commands=[{"name": "pace", "range": [1, 3], "default": 2, "rate": 0.5}],
        observation=[
            Term("joint_position", scale, clip=[-1, 2], joints=BY_LEG, history=2),
            Term("last_action", clip_after_scale=3, interleaved=True),
            Term("leg_clock", period=1 / 1.4, offsets=(0, 0.5), stand_below=1e-5),
            Term("gait_sine", frequency="pace", offset_commands=[["pace"]]),
            Term("height_scan", grid=grid, offset=0.5),
            Term("extra_commands", names=["pace"], input="second"),
            Term("external", source="wind", points=2, values=[1, 2], input="second"),
            Term("constant", values=[7], input="second"),
        ],
        history=History(layout="term", ages=(0, 2, 4)),
        input_histories={"second": History(2, fill="first")},
        observation_clip=100,
        action_clip=[[-1, index] for index in range(12)],
        action_filter={"weight": 0.8, "previous": "output"},
        action_offset=[0.5] * 12,
        target_clip=4,
        provenance={"note": "a: b # c\n!!python/name:x", "ranges": {"mu": [0.3, 1]}},
    )
    text = contract_yaml(full, with_provenance=True)
    again = import_folder({"c.yaml": text}, size=full.observation_size).contract
    kept = {key: again.provenance[key] for key in full.provenance}
    assert replace(again, provenance=kept) == full
    assert "note" not in contract_yaml(full)


@needs_shared
def test_a_released_contract_file_still_opens(import_with):
    folder = SHARED / "released/ec34ddc"
    imported = import_with(f"{folder}/imported.onnx --config {folder}/contract.yaml")
    released = Policy.load(folder / "imported.onnx").contract
    assert imported.contract.provenance.items() >= released.provenance.items()
    assert replace(imported.contract, provenance=released.provenance) == released


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kpp: 3\nkd: 1", "nearest valid name is 'kp'"),
        ("format_version: 3", "upgrade"),
        ("rate: 50\nperiod: 0.02", "both given"),
        ("kp: 20\nkp: 30", "line 2: kp is set twice"),
        ("kp: [20, 30]", "kp must be 1 value, 3"),
        ("kp: 0,5", "kp must be a finite number"),
        ("kp: {hip: 20}", "no value for FL_thigh_joint"),
        ("kp: {'(((.*)*)*)*x': 20}", "too intricate"),
        ("history: 5", "history's layout .*order .*fill"),
        ("joints: [LF_HAA, LF_HFE]", "another set of joints"),
        ("robot: ../mine.yaml", "give --robot FILE"),
        ("- 1", "a YAML file of an unknown kind"),
        ("action_scale: 1\nscene: flat\nsolver: newton", "of an unknown kind"),
    ],
)
def test_a_mistake_in_our_format_is_named(import_folder, text, words):
    with pytest.raises(InputError, match=words) as caught:
        import_folder({"c.yaml": text}, "--config c.yaml --preset isaaclab", 48)
    assert "c.yaml" in str(caught.value)


def test_the_genesis_preset_says_what_it_locks(import_folder):
    imported = import_folder({}, "--preset genesis")
    found = imported.contract
    assert found.joints == BY_MOTOR
    assert found.default_pose == (0, 0.8, -1.5) * 2 + (0, 1, -1.5) * 2
    assert found.command_ranges == ((0, 0.5), (0, 0), (0, 0))
    stopping, locked = imported.warnings
    assert "may not stop" in stopping
    assert "sideways and turning commands are locked at zero" in locked
    assert "--command-ranges" in locked
    widened = import_folder({}, "--preset genesis --command-ranges -1 1 -1 1 -1 1")
    assert not widened.warnings


def test_the_himloco_preset_has_the_command_first_and_the_newest_frame_first(
    import_folder,
):
    found = import_folder({}, "--preset himloco", 270).contract
    assert found.observation[0] == Term("command", (2, 2, 0.25))
    assert found.history == History(6, "frame", "newest_first", "zeros")


@pytest.mark.parametrize(
    ("preset", "second_point", "scale"),
    [("legged-gym", (-0.8, -0.4), 5), ("isaaclab", (-0.7, -0.5), 1)],
)
def test_a_presets_rough_task_has_its_trainers_grid(
    import_folder, preset, second_point, scale
):
    points = import_folder({}, f"--preset {preset}", 235).contract.scan_points
    assert points.shape == (187, 2)
    assert points[[0, 1, -1]].tolist() == [[-0.8, -0.5], [*second_point], [0.8, 0.5]]
    flat = import_folder({}, f"--preset {preset} --flat-ground", 235)
    scan = Term("height_scan", scale, clip=1, points=187, offset=0.5)
    assert flat.contract.observation[-1] == scan
    assert "blind" in flat.warnings[-1]


def test_playgrounds_own_settings_correct_its_preset(import_folder):
    settings = '{"ctrl_dt": 0.01, "Kp": 30.0, "action_scale": 0.3, "sim_dt": 4e-3}'
    found = import_folder({"config.json": settings}, "--preset playground", 48).contract
    assert found.period == 0.01
    assert found.kp == (30,) * 12
    assert found.action_scale == (0.3,) * 12
