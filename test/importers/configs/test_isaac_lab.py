"""The files of Isaac Lab and mjlab."""

import pytest
from networks import BLIND, BY_JOINT, BY_LEG, BY_MOTOR
from trainer_files import POSE, env_yaml, io_descriptors, isaac_term, mjlab_metadata

from legbridge.errors import InputError
from legbridge.policy.terms import History, Term

MJLAB = """
decimation: 4
sim: {mujoco: {timestep: 0.005}}
scene:
  entities:
    robot:
      init_state: {joint_pos: {.*thigh_joint: 0.9, .*calf_joint: -1.8}}
      articulation:
        actuators: !!python/tuple [{target_names_expr: [.*], stiffness: 30, damping: 1}]
actions: {joint_pos: {actuator_names: [.*], scale: 0.5, use_default_offset: true}}
observations:
  actor:
    terms:
      a:
        func: !!python/name:mjlab.envs.mdp.observations.builtin_sensor ''
        params: {sensor_name: r/imu_lin_vel}
      b:
        func: !!python/name:src.mdp.phase ''
        params: {period: 0.6, command_name: twist}
"""


def test_the_actions_order_is_kept_apart_from_the_observations(import_folder):
    env = env_yaml()
    selection = {"joint_names": list(BY_MOTOR), "preserve_order": True}
    action = env["actions"]["joint_pos"]
    action.update(selection, scale={".*_hip_joint": 0.125})
    action["clip"] = {".*_calf_joint": (-2.5, -1.0)}
    env["observations"]["policy"]["joint_vel"]["params"]["asset_cfg"] = selection
    found = import_folder({"env.yaml": env}).contract
    assert found.joints == BY_MOTOR
    assert [term.joints for term in found.observation[3:5]] == [BY_JOINT, None]
    assert found.action_scale == (0.125, 1, 1) * 4
    assert found.default_pose[:3] == (-0.1, 0.8, -1.5)
    assert found.target_clip[1:3] == ((-1e9, 1e9), (-2.5, -1))


def test_the_history_is_the_groups_or_else_each_terms(import_folder):
    env = env_yaml()
    group = env["observations"]["policy"]
    group["actions"]["history_length"] = 2
    terms = import_folder({"env.yaml": env}, size=57).contract.observation
    assert [term.history for term in terms] == [1] * 5 + [2]
    group["history_length"] = 3
    history = import_folder({"env.yaml": env}, size=135).contract.history
    assert history == History(3, "term", "oldest_first", "first")
    group["flatten_history_dim"] = False
    assert import_folder({"env.yaml": env}, size=135).contract.history.layout == "frame"


def test_the_agent_chooses_the_groups_and_clips_actions(import_folder):
    env = env_yaml()
    env["observations"]["extra"] = {"v": isaac_term("base_lin_vel")}
    command = env["commands"]["base_velocity"]
    command["limit_ranges"] = dict.fromkeys(command["ranges"], (-3, 3))
    env["curriculum"] = {"speeds": {"func": "task.mdp.curriculums:command_levels"}}
    groups = {"actor": ["extra", "policy"]}
    agent = {"algorithm": {}, "actor": {}, "obs_groups": groups, "clip_actions": 6}
    folder = {"params/env.yaml": env, "params/agent.yaml": agent}
    found = import_folder(folder, size=48).contract
    assert [term.name for term in found.observation] == ["base_velocity", *BLIND]
    assert found.action_clip == ((-6, 6),)
    assert found.command_ranges == ((-3, 3),) * 3


@pytest.mark.parametrize(
    ("ordering", "points"),
    [
        ("xy", [[0.1, -0.05], [0.2, -0.05], [0.3, -0.05], [0.1, 0.05]]),
        ("yx", [[0.1, -0.05], [0.1, 0.05], [0.2, -0.05], [0.2, 0.05]]),
    ],
)
def test_a_height_scan_has_its_scanners_grid(import_folder, ordering, points):
    env = env_yaml()
    pattern = {"resolution": 0.1, "size": [0.2, 0.1], "ordering": ordering}
    env["scene"]["scanner"] = {"pattern_cfg": pattern, "offset": {"pos": (0.2, 0, 20)}}
    scan = isaac_term("height_scan", sensor_cfg={"name": "scanner"})
    env["observations"]["policy"]["scan"] = scan
    imported = import_folder({"env.yaml": env}, size=51)
    assert imported.contract.scan_points[:4].tolist() == points
    assert "elevation map" in imported.warnings[-1]
    flat = import_folder({}, "--flat-ground", 51).contract
    assert flat.observation[-1] == Term("height_scan", points=6, offset=0.5)


def test_an_unknown_term_is_refused_until_the_user_says_what_it_is(import_folder):
    env = env_yaml()
    env["observations"]["policy"]["mine"] = {"func": "task.mdp:guess", "scale": 2.0}
    with pytest.raises(InputError, match=r"task.mdp:guess.*--term mine=NAME.*external"):
        import_folder({"env.yaml": env}, size=48)
    known = import_folder({}, "--term mine=base_velocity", 48).contract
    assert known.observation[-1] == Term("base_velocity", 2)
    for flag in ("--term mine=external", "--term mine=external:4"):
        supplied = import_folder({}, flag, 49)
        assert supplied.contract.external_inputs == {"mine": 4}
        assert "you must supply" in supplied.warnings[-1]
    with pytest.raises(InputError, match="takes 49 values"):
        import_folder({}, "--term mine=external:5", 49)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("scene.robot.init_state.joint_pos", {".*HAA": 0.0}, "robot go2 .*--robot"),
        ("actions.joint_pos.joint_names", [".*_calf_joint"], "moves 4 joints"),
        ("actions.joint_pos.class_type", "x:RelativeJointPositionAction", "absolute"),
        ("actions.joint_pos.class_type", "x:JointEffortAction", "absolute"),
        ("scene.robot.actuators.lower.stiffness", None, "--kp"),
        ("observations.policy.spin.modifiers", [{"func": "x:f"}], "with modifiers"),
        ("commands.base_velocity.ranges", {"pos_x": (0, 1)}, "not a command of vx"),
        ("sim.physics", {"class_type": "physics:NewtonManager"}, "--joint-order"),
        ("sim.dt", None, "sim.dt is missing"),
        ("actions", [3], "not laid out as its trainer writes it"),
    ],
)
def test_what_the_environment_leaves_open_is_refused(import_folder, path, value, words):
    holder = env = env_yaml()
    *parents, key = path.split(".")
    for parent in parents:
        holder = holder[parent]
    holder[key] = value
    with pytest.raises(InputError, match=f"env.yaml.*{words}"):
        import_folder({"env.yaml": env})


def test_a_direct_task_lacks_only_its_observation(import_folder):
    robot = env_yaml()["scene"]["robot"]
    env = {"sim": {"dt": 0.002}, "decimation": 5, "robot": robot, "action_scale": 0.5}
    with pytest.raises(
        InputError, match=r"not give the observation's terms \([^)]*\)$"
    ):
        import_folder({"env.yaml": env})
    found = import_folder({}, f"--observation {','.join(BLIND)}").contract
    assert found.period == 0.01
    assert found.default_pose == tuple(POSE)
    assert found.action_scale == (0.5,) * 12


def test_descriptors_without_gains_take_them_from_the_environment(import_folder):
    descriptors = io_descriptors()
    descriptors["articulations"]["robot"]["default_joint_stiffness"] = [0.0] * 12
    with pytest.raises(InputError, match="--kp"):
        import_folder({"io.yaml": descriptors})
    found = import_folder({"env.yaml": env_yaml()}, "--config io.yaml").contract
    assert found.kp == (20,) * 8 + (40,) * 4


def test_mjlabs_environment_takes_its_joint_order_from_the_metadata(import_folder):
    with pytest.raises(InputError, match="--joint-order"):
        import_folder({"env.yaml": MJLAB}, size=5)
    found = import_folder({}, size=5, metadata=mjlab_metadata()).contract
    assert found.joints == BY_LEG
    assert found.default_pose == (0, 0.9, -1.8) * 4
    assert found.kp == (30,) * 12
    clock = Term("gait_phase", period=0.6, stand_below=0.1)
    assert found.observation == (Term("base_velocity"), clock)


def test_mjlabs_metadata_asks_only_for_what_it_lacks(import_folder):
    metadata = {**mjlab_metadata(), "observation_names": "phase,joint_pos"}
    lacking = r"give the control rate \(--rate HZ\), nor the gait .*--gait-period S\)$"
    with pytest.raises(InputError, match=lacking):
        import_folder({}, size=14, metadata=metadata)
    metadata["observation_terms_scale"] = "1.000;2.000,0.500"
    metadata["observation_terms_clip"] = "-inf;inf,-1.000;1.000"
    metadata["observation_terms_history_length"] = "2.000,2.000"
    found = import_folder({}, "--rate 50 --gait-period 0.6", 28, metadata).contract
    assert found.observation == (
        Term("gait_phase", (1, 2), 0.6, stand_below=0.1),
        Term("joint_position", 0.5, clip=1),
    )
    assert found.kp == (20, 20, 40) * 4
    assert found.history.length == 2
