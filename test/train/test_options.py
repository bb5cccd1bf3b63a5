"""What a user can change in the trainer: the actor, its terms and its teacher."""

import shutil

import numpy as np
import pytest
import torch
from bench import GO2
from shared_data import SHARED, needs_shared
from training import tiny_environment
from training import training_words as words
from walks import walk

from legbridge import Policy
from legbridge.cli.main import main
from legbridge.train.checkpoint import load_checkpoint
from legbridge.train.policy.learner import Learner
from legbridge.train.policy.teacher import Teacher
from legbridge.train.run_folder import RunFolder
from legbridge.train.settings import load_settings

PLUGIN = """
from legbridge.train.terms import observation_term, reward_term

@reward_term
def constant(step):
    return 0 * step.power + 0.25

@observation_term
def speed(seen):
    return seen["base_velocity"].norm(dim=-1, keepdim=True)
"""


@pytest.fixture
def output(tmp_path):
    return tmp_path / "mine.onnx"


def last_targets(path, first_state):
    """For the same last state, after `first_state`."""
    policy = Policy.load(path)
    for state in (first_state, walk().states[1000]):
        motors = policy.step(state, (0, 0, 0), (0.5, 0, 0))
    return motors.q


@pytest.mark.parametrize(
    ("option", "remembers"),
    [("actor.gru=8", True), ("observation.history=3", True), ("actor.gru=0", False)],
)
def test_history_and_a_gru_give_the_bundle_a_memory(output, option, remembers):
    terms = "observation.terms=[gravity, joint_position, joint_velocity]"
    assert main(words(output, 64, option, terms, "actor.trot=false")) == 0
    first, second = (last_targets(output, walk().states[row]) for row in (700, 900))
    assert np.array_equal(first, second) != remembers


def test_a_plugins_terms_are_weighted_and_the_bundle_does_not_need_it(output):
    plugin = output.with_name("plugin.py")
    plugin.write_text(PLUGIN)
    environment = tiny_environment(plugins=[str(plugin)], reward__custom=["constant=2"])
    environment.reset()
    terms = environment.step(torch.zeros(8, 12)).terms
    assert terms[:, environment.rewards.names.index("constant")].tolist() == [0.5] * 8

    seen = "observation.terms=[base_velocity, gravity, speed]"
    assert main(words(output, 32, f"plugins=[{plugin}]", seen, "actor.trot=false")) == 0
    plugin.unlink()
    assert Policy.load(output).contract.observation_size == 6
    saved = load_checkpoint(RunFolder(output).checkpoint, "policy")["learner"]
    assert saved["average"]["mlp.0.weight"].shape == (16, 7)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("observation.terms=[gravty]", "'gravity'"),
        ("observation.terms=[gravity]", "actor.trot needs the term gait_phase"),
        ("reward.custom=[elegance]", "elegance"),
        ("plugins=[absent.py]", "absent.py: the plugin cannot be run"),
        ("num_envs=16384", "too few to learn from"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(output, capsys, setting, cause):
    assert main(words(output, 64, setting)) == 2
    assert cause in capsys.readouterr().err
    assert not output.exists()


def test_more_robots_get_more_steps_unless_the_steps_are_given():
    usual = load_settings()
    many = {"num_envs": 4 * usual.num_envs}
    assert load_settings(overrides=many).steps == 4 * usual.steps
    assert load_settings(overrides=many | {"steps": 1234}).steps == 1234
    gpu = load_settings("gpu")
    assert gpu.steps / (gpu.num_envs * gpu.ppo.horizon) > 500


def test_a_teacher_answers_for_each_robot_as_its_bundle_would():
    environment = tiny_environment(teacher="go1-trot", imitation__feedback=0)
    teacher = Teacher("go1-trot", environment)
    percept = environment.reset()
    teacher.actions(percept)
    percept = environment.step(torch.full((8, 12), 0.3)).percept
    bundle = Policy.load("go1-trot")
    columns = environment.views.actor.columns
    names = [term.name for term in bundle.contract.observation]
    seen = torch.cat([percept.observation[:, columns[name]] for name in names], 1)
    expected = [
        bundle._network.session.run(None, {"observation": row[None].numpy()})[0][0]
        for row in seen
    ]
    np.testing.assert_allclose(teacher.actions(percept), expected, atol=2e-3)


def test_a_student_comes_to_act_as_its_teacher():
    """On the teacher's own walk, which the student never sees."""
    environment = tiny_environment(teacher="stairs", seed=9)
    teacher = Teacher("stairs", environment)
    percept = environment.reset()
    seen, wanted = [], []
    for _ in range(50):
        seen.append(percept.observation.clone())
        wanted.append(teacher.actions(percept))
        percept = environment.step(wanted[-1]).percept
    seen, wanted = torch.cat(seen), torch.cat(wanted)

    torch.manual_seed(0)
    sizes = {"num_envs": 32, "ppo__horizon": 16, "ppo__actor_layers": [64]}
    lessons = {"steps": 10 * 512, "imitation__share": 1, "imitation__epochs": 12}
    learner = Learner(tiny_environment(teacher="stairs", **sizes, **lessons))
    before = (learner.network(seen) - wanted).square().mean()
    for _ in range(10):
        learner.iterate()
    after = (learner.network(seen) - wanted).square().mean()
    assert after < 0.7 * before
    assert after < wanted.var(0).mean(), "one fixed action would do as well"


def test_a_teacher_may_see_a_height_scan_and_is_credited(output):
    teacher = output.with_name("sighted.onnx")
    seen = "observation.terms=[gravity, joint_position, height_scan]"
    assert main(words(teacher, 32, seen, "--task", "stairs")) == 0
    assert main(words(output, 64, "--task", "stairs", "--teacher", teacher)) == 0
    contract = Policy.load(output).contract
    assert contract.scan_points is None
    credited = contract.provenance["runs"][0]["teacher"]
    assert credited["sha256"] == Policy.load(teacher).sha256


def test_a_bundle_records_the_robot_that_it_was_trained_on(output, capsys):
    assert main(words(output, 32, "--robot", "a1")) == 0
    assert Policy.load(output).robot.name == "a1" != GO2.name
    assert main(words(output, 32, "--robot", "b2", "--teacher", "trot")) == 2
    assert "b2" in capsys.readouterr().err


@needs_shared
def test_a_run_of_the_first_release_resumes(output):
    folder = RunFolder(output)
    shutil.copytree(SHARED / "released/ec34ddc/trained.run", folder.path)
    steps = load_checkpoint(folder.checkpoint, "policy")["learner"]["steps"]
    command = ["train", "policy", "-o", str(output), "--resume"]
    assert main([*command, "--steps", str(steps + 1)]) == 0
    assert Policy.load(output).contract.provenance["runs"][-1]["steps"] > steps
