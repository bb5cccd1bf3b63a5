from dataclasses import replace

import pytest
from networks import BY_JOINT
from trainer_files import RL_SAR_BASE, deploy_yaml, env_yaml, rl_sar_section

from legbridge import Policy, Robot
from legbridge.errors import InputError
from legbridge.importers.policies.joints import named_order
from legbridge.importers.policies.robots import model_in

ANYMAL_JOINTS = [
    f"{leg}_{part}"
    for leg in ("RF", "LF", "RH", "LH")
    for part in ("HAA", "HFE", "KFE")
]


def rl_sar(name):
    base = {name: RL_SAR_BASE["go2"]}
    return {"config.yaml": {f"{name}/mine": rl_sar_section()}, "base.yaml": base}


def isaac_lab(usd_path):
    env = env_yaml()
    env["scene"]["robot"]["spawn"] = {"usd_path": usd_path}
    return {"env.yaml": env}


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("/home/go2/Robots/Unitree/A1/a1.usd", "a1"),
        ("UnitreeGo1Flat", "go1"),
        ("go2rough", "go2"),
        ("robots/go2_w/scene.xml", "go2w"),
        ("ANYbotics/ANYmal-C/anymal_c.usd", "anymal"),
        ("assets/robot.usd", None),
    ],
)
def test_a_robot_is_recognised_in_a_name_or_path(text, model):
    assert model_in(text) == model


@pytest.mark.parametrize("folder", [rl_sar("b2"), isaac_lab("Unitree/B2/b2.usd")])
def test_a_config_chooses_its_robot_and_refuses_another(import_folder, folder):
    imported = import_folder(folder)
    assert Policy(imported.bundle()).robot == Robot.load("b2")
    assert "named in" in imported.robot_reason
    with pytest.raises(InputError, match="is for the robot b2, not go2"):
        import_folder({}, "--robot go2")


@pytest.mark.parametrize("folder", [rl_sar("aliengo"), isaac_lab("aliengo.usd")])
def test_another_robot_with_unitrees_names_is_never_a_go2(import_folder, folder):
    with pytest.raises(InputError, match=r"robot 'aliengo'.*--robot"):
        import_folder(folder)
    with pytest.raises(InputError, match="is for the robot aliengo, not go2"):
        import_folder({}, "--robot go2")
    imported = import_folder({"mine.yaml": "based_on: a1"}, "--robot mine.yaml")
    assert imported.contract.robot.name == "mine"


def test_a_robot_with_wheels_is_refused(import_folder):
    with pytest.raises(InputError, match="names the robot go2w"):
        import_folder(rl_sar("go2w"), "--robot go2")


def test_a_go2_that_is_only_assumed_is_said_to_be(import_folder):
    imported = import_folder({"deploy.yaml": {**deploy_yaml(), "stiffness": 160}})
    assert imported.robot_reason.startswith("assumed")
    assert "much heavier robot than the go2" in imported.warnings[-1]
    assert not import_folder({}, "--robot b2").warnings


def test_a_path_that_names_no_known_robot_warns(import_folder):
    warnings = import_folder(isaac_lab("assets/my_dog.usd")).warnings
    assert "my_dog.usd', which names no known robot" in warnings[0]
    assert not import_folder(isaac_lab("assets/go2.usd")).warnings


def test_a_bundle_moves_only_to_a_robot_with_its_legs(
    import_folder, write, import_with
):
    bundle = import_folder(rl_sar("go2")).bundle()
    write({"bundle.onnx": bundle, "mast.yaml": "based_on: go2"})
    assert import_with("bundle.onnx --robot mast.yaml").contract.robot.name == "mast"
    with pytest.raises(InputError, match=r"bundle\.onnx is for the robot go2, not a1"):
        import_with("bundle.onnx --robot a1")


def test_joint_names_are_matched_loosely(import_folder):
    names = [name.replace("_joint", "").lower() for name in BY_JOINT]
    flags = f"--preset legged-gym-45 --joint-order {','.join(names)}"
    assert import_folder({}, flags).contract.joints == BY_JOINT


def test_named_orders_sort_the_legs_as_isaac_sim_does():
    robot = replace(Robot.load(), joint_names=tuple(ANYMAL_JOINTS))
    hips = ("LF_HAA", "LH_HAA", "RF_HAA", "RH_HAA")
    assert named_order("by-joint", robot)[:5] == (*hips, "LF_HFE")
    assert named_order("by-leg", robot)[::3] == hips
