from dataclasses import fields, replace

import mujoco
import numpy as np
import pytest
import torch
from bench import GO2
from scipy.spatial.transform import Rotation
from torch.utils._python_dispatch import TorchDispatchMode
from training import tiny_environment, tiny_settings
from walks import walk

from legbridge import Robot
from legbridge.errors import InputError
from legbridge.estimation.graph import StateSampler
from legbridge.train.estimator.batched import DeviceEstimators, ThreadedEstimators
from legbridge.train.policy.networks import Actor
from legbridge.train.task.commands import Pushes
from legbridge.train.task.curriculum import LEVELS, STATISTICS, raised
from legbridge.train.task.layout import ObservationLayout, actor_layout
from legbridge.train.task.rewards import Transition
from legbridge.train.task.sampler import Sampler
from legbridge.train.vector_env import QuadrupedVectorEnv

OBSERVED = actor_layout(tiny_settings(), GO2)
STILL = {
    "episode__stop_share": 1,
    "episode__push": 0,
    "episode__step_share": 0,
    "episode__slope_share": 0,
}


def hold(environment, steps):
    for _ in range(steps):
        step = environment.step(torch.zeros(environment.count, 12))
    return step


def test_observed_velocity_is_the_estimators_and_follows_the_truth():
    environment = tiny_environment(**STILL | {"episode__slope_share": 0.5})
    environment.reset()
    percept = hold(environment, 60).percept
    error = (percept.observation[:, :3] - percept.privileged[:, :3]).norm(dim=-1)
    assert error.min() > 1e-5 and error.median() < 0.05


def test_a_slope_tilts_gravity_and_the_reported_orientation_alike():
    changes = {"episode__slope_share": 1, "random__friction": (1, 1)}
    environment = tiny_environment(**STILL | changes)
    environment.reset()
    hold(environment, 5)
    truth = environment.truth.read(environment.commands.command)
    assert (truth.gravity + truth.floor_normal).norm(dim=-1).min() > 0.08
    for quaternion, gravity in zip(
        truth.quaternion.double().numpy(), truth.gravity.numpy()
    ):
        matrix = np.empty(9)
        mujoco.mju_quat2Mat(matrix, quaternion)
        assert gravity == pytest.approx(-matrix[6:], abs=1e-4)


def test_no_robot_slides_down_its_slope():
    changes = {"episode__slope_share": 1, "random__friction": (0.2, 0.4)}
    environment = tiny_environment(**STILL | changes, episode__slope=0.5, num_envs=16)
    environment.reset()
    hold(environment, 100)
    assert environment.physics.data("qvel")[:, :2].abs().max() < 0.1


@pytest.mark.parametrize(
    ("task", "rough_share", "reach", "tolerance"),
    # Neighbouring planks of a wave overlap a little.
    [("trot", 0, 2.0, 1e-5), ("stairs", 0, 0.3, 1e-5), ("stairs", 1, 0.45, 5e-3)],
)
def test_terrain_heights_match_mujocos_rays(task, rough_share, reach, tolerance):
    environment = tiny_environment(
        task=task, episode__step_share=1, episode__rough_share=rough_share
    )
    environment.reset()
    hold(environment, 1)
    points = torch.rand(8, 200, 2, generator=torch.Generator().manual_seed(0))
    points = environment.physics.data("qpos")[:, None, :2] + reach * (2 * points - 1)
    heights = environment.ground.height(points)
    assert (heights > 0).any()
    model, data = environment.model, mujoco.MjData(environment.model)
    data.qpos[2] = 9
    for robot in range(8):
        data.mocap_pos, data.mocap_quat = (
            environment.physics.data(n)[robot] for n in ("mocap_pos", "mocap_quat")
        )
        mujoco.mj_forward(model, data)
        rays = [
            mujoco.mj_ray(model, data, [*p, 5], [0, 0, -1], None, True, -1, None)
            for p in points[robot].tolist()
        ]
        expected = pytest.approx(5 - np.array(rays), abs=tolerance)
        assert heights[robot].numpy() == expected


def test_a_delay_holds_targets_back_by_that_long():
    delay = {
        "random__delay": (0.04, 0.04),
        "random__long_delay_share": 0,
        "random__backlash": (0, 0),
    }
    environment = tiny_environment(**delay)
    environment.reset()
    hold(environment, 5)
    seen = []
    for _ in range(3):
        environment.step(torch.ones(8, 12))
        kp = -environment.physics.model("actuator_biasprm")[0, 1, 1]
        target = environment.physics.data("ctrl")[0, 1] / kp
        seen.append(float(target - GO2.standing_pose[1]))
    assert seen == pytest.approx([0, 0, 0.25], abs=1e-5)


def test_a_fast_motor_loses_driving_torque_and_keeps_braking_torque():
    environment = tiny_environment()
    environment.reset()
    environment.physics.data("qvel")[:, 7] = 40
    hold(environment, 1)
    low, high = environment.physics.model("actuator_forcerange")[:, 1].T
    assert (high == 0).all() and (low < -17).all()


@pytest.mark.parametrize(
    ("backend", "value"), [("mujoco", np.nan), ("mujoco", 1e9), ("warp", np.nan)]
)
@pytest.mark.long
def test_a_diverged_robot_is_reset_and_counted_and_spoils_nothing(
    backend, value, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file
    environment = tiny_environment(backend)
    environment.reset()
    environment.physics.data("qvel")[3, 8] = value
    step = hold(environment, 1)
    assert step.fell.tolist() == [i == 3 for i in range(8)]
    for result in (step, hold(environment, 3)):
        percept = result.percept
        views = (percept.observation, percept.privileged, result.final_privileged)
        assert all(one.isfinite().all() for one in (*views, result.reward))
    assert environment.totals.isfinite().all()
    assert environment.totals[STATISTICS.index("diverged")] == 1


def test_the_mirror_image_of_an_action_has_the_mirror_image_of_its_effect():
    environment = tiny_environment(num_envs=2)
    model = environment.model
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = 30, (-30, -1)
    action, results = np.random.default_rng(0).uniform(-0.3, 0.3, 12), []
    for offset in (action, action @ ObservationLayout(["last_action"], GO2).mirror):
        data = mujoco.MjData(model)
        data.qpos[2], data.qpos[7:], data.ctrl = (
            1,
            GO2.standing_pose,
            GO2.standing_pose + offset,
        )
        mujoco.mj_step(model, data, 10)
        results.append(np.concatenate([data.qvel[:6], data.qpos[7:]]))
    layout = ObservationLayout(
        ["base_velocity", "angular_velocity", "joint_position"], GO2
    )
    assert results[0] @ layout.mirror == pytest.approx(results[1], abs=5e-3)
    assert np.abs(results[0] - results[1]).max() > 0.1


def trained_looking_network():
    torch.manual_seed(0)
    network = Actor(tiny_settings(), GO2)
    network.normaliser.update(torch.randn(20, 50) + 1)
    torch.nn.init.normal_(network.mlp[-1].weight)
    return network


def test_the_actor_is_symmetric_whatever_its_weights():
    network, observation = trained_looking_network(), torch.randn(5, 50)
    seen = torch.tensor(OBSERVED.mirror).float()
    done = torch.tensor(ObservationLayout(["last_action"], GO2).mirror).float()
    mirrored = network(observation @ seen)
    assert torch.allclose(mirrored, network(observation) @ done, atol=1e-4)


@pytest.mark.parametrize(("speed", "ticks"), [(0.05, False), (1.0, True)])
def test_at_zero_command_the_clock_acts_only_while_the_body_moves(speed, ticks):
    observation = torch.zeros(2, 50)
    observation[:, 0], observation[:, OBSERVED.columns["gait_phase"]] = (
        speed,
        torch.eye(2),
    )
    first, second = trained_looking_network()(observation)
    assert torch.allclose(first, second, atol=1e-5) != ticks


class Recorder(TorchDispatchMode):
    """Records operations as a CUDA graph would, with the very tensors they had."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.operations.append((operation, args, kwargs or {}, result))
        return result

    def replay(self):
        for operation, args, kwargs, recorded in self.operations:
            result = operation(*args, **kwargs)
            for old, new in zip(
                *(
                    r if isinstance(r, (list, tuple)) else [r]
                    for r in (recorded, result)
                )
            ):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def test_a_step_replays_from_a_recording_with_no_help_from_the_host():
    changes = {
        "episode__duration": 0.1,
        "episode__push_interval": (0.1, 0.1),
        "episode__step_share": 0.5,
    }
    eager, graphed = (
        tiny_environment("warp", **changes),
        tiny_environment("warp", **changes),
    )
    eager.reset(), graphed.reset()
    before, after = Recorder(), Recorder()
    with before:
        graphed._apply_action()
    graphed.physics.step()
    with after:
        result = graphed._score_and_reset()
    names = {
        operation.overloadpacket.__name__
        for operation, *_ in before.operations + after.operations
    }
    assert not names & {
        "_local_scalar_dense",
        "item",
        "nonzero",
        "masked_select",
        "lift_fresh",
        "is_nonzero",
        "equal",
    }

    hold(eager, 1)
    for _ in range(12):
        before.replay(), graphed.physics.step(), after.replay()
        expected = hold(eager, 1).percept.observation
        assert torch.equal(result.percept.observation, expected)


def test_a_level_rises_only_where_the_policy_copes():
    summary = {"tracking_error": 0.05, "falls_per_push": 0.9, "terrain_error": 0.05}
    levels = raised(dict.fromkeys(LEVELS, 0.5) | {"terrain": 0.95}, summary, 0.1)
    assert levels == pytest.approx(
        {"speed": 0.6, "effort": 0.6, "push": 0.4, "terrain": 1.0}
    )


def test_a_reversed_range_is_refused():
    with pytest.raises(InputError, match=r"friction must be \[low, high\]"):
        tiny_settings(random__friction=(1.0, 0.5))


def test_the_gymnasium_environment_is_seeded_and_reports_final_observations():
    environment = QuadrupedVectorEnv(
        3, overrides={"device": "cpu", "threads": 1, "episode.duration": 0.1}
    )
    runs = []
    for _ in range(2):
        observation, _ = environment.reset(seed=7)
        assert observation in environment.observation_space
        runs.append([environment.step(np.ones((3, 12))) for _ in range(5)])
    assert [truncated.all() for *_, truncated, _ in runs[0]] == [False] * 4 + [True]
    observation, reward, _, _, info = runs[0][-1]
    assert (info["final_obs"][:, OBSERVED.columns["last_action"]] == 1).all() and info[
        "_final_obs"
    ].all()
    assert (observation[:, OBSERVED.columns["last_action"]] == 0).all()
    assert reward == pytest.approx(runs[1][-1][1], abs=1e-4)
    assert sum(info["reward_terms"].values()).clip(0) == pytest.approx(reward, abs=1e-5)
    with pytest.raises(InputError, match="shape"):
        environment.step(np.zeros(12))


def test_the_gymnasium_environment_draws_any_robot():
    overrides = {"device": "cpu", "threads": 1, "robot": "b2"}
    environment = QuadrupedVectorEnv(2, overrides=overrides, render_mode="rgb_array")
    environment.reset(seed=0)
    (before,) = environment.render()
    for _ in range(10):
        environment.step(np.full((2, 12), 2.0))
    (after,) = environment.render()
    assert before.dtype == np.uint8 and before.shape[2] == 3
    assert (before != after).any(-1).mean() > 0.005


def test_the_task_grows_with_the_robot():
    b2 = Robot.load("b2")
    small = tiny_settings()
    large = tiny_settings(robot="b2")
    longer = b2.leg_length / GO2.leg_length
    assert large.episode.step == pytest.approx(longer * small.episode.step, rel=0.01)
    assert large.control.gait_period == pytest.approx(
        longer**0.5 * small.control.gait_period, rel=0.05
    )
    environment = tiny_environment(robot="b2", **STILL)
    environment.reset()
    assert not hold(environment, 40).fell.any()
    assert (
        environment.truth.read(environment.commands.command).height.mean()
        > 0.7 * b2.standing_height
    )


def test_getting_up_starts_on_the_floor_and_mostly_not_upright():
    environment = tiny_environment(task="get-up", num_envs=16)
    environment.reset()
    assert not hold(environment, 1).fell.any()
    truth = environment.truth.read(environment.commands.command)
    assert (truth.floor_normal[:, 2] < 0.5).float().mean() > 0.6
    assert environment.physics.data("qpos")[:, 2].median() < 0.15


@pytest.mark.long
def test_the_estimator_gives_the_same_in_its_thread_as_in_torch():
    threaded = ThreadedEstimators("", GO2, 2)
    plain = DeviceEstimators("", GO2, torch.device("cpu"))
    sampler = StateSampler()
    pushed = [sampler.push(state, 0.02) for state in walk().states[:2000:10]]
    samples = torch.tensor(np.array(pushed))
    states = [plain.initial_state.repeat(4, 1)] * 2
    for batch in samples.reshape(4, 50, -1).swapaxes(0, 1).contiguous():
        (ours, states[0]), (theirs, states[1]) = (
            threaded.start(batch, states[0])(),
            plain.start(batch, states[1])(),
        )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


def test_a_push_that_topples_comes_again_weaker_from_the_same_side_and_phase():
    episode = tiny_settings(episode__push_share=1).episode
    pushes = Pushes(Sampler(2, torch.device("cpu"), 0), episode, 0.02, 0.5)
    everyone = torch.ones(2, dtype=bool)

    def first_push(start):
        time = torch.full((2,), start)
        pushes.reset(everyone, everyone, time)
        while True:
            time = time + 0.02
            kicks, _ = pushes.advance(torch.tensor(1.0), torch.zeros(2), time)
            if kicks[0].any():
                return kicks[0], time[0]

    kick, time = first_push(0.1)
    again, later = first_push(0.37)
    assert 0.8 < again[0] / kick[0] == pytest.approx(again[1] / kick[1])
    assert again.norm() < kick.norm()
    assert abs((later - time + 0.25) % 0.5 - 0.25) <= 0.021
    pushes.recovery.zero_()  # this time it got over it
    assert torch.cosine_similarity(first_push(0.2)[0], kick, 0) < 0.99


@pytest.mark.parametrize("slope_share", [0, 1])
def test_effort_is_cheap_up_a_slope_whatever_the_trunk_does(slope_share):
    """A discount for a raised nose would teach policies to walk like that."""
    changes = {"episode__slope_share": slope_share, "random__friction": (1, 1)}
    environment = tiny_environment(**STILL | changes, episode__rough_share=0)
    environment.reset()
    hold(environment, 5)
    truth = environment.truth.read(environment.commands.command)
    uphill = -(truth.gravity + truth.floor_normal)[:, :2]
    uphill = torch.nn.functional.normalize(uphill + torch.tensor([1e-4, 0]))
    command = torch.nn.functional.pad(0.9 * uphill, (0, 1))
    zero = torch.zeros(environment.count)
    blank = Transition(*[zero] * len(fields(Transition)))
    for pitch in (-0.2, 0.0, 0.2):
        turn = torch.tensor(Rotation.from_euler("y", pitch).as_matrix()).float()
        pitched = replace(
            truth, gravity=truth.gravity @ turn, floor_normal=truth.floor_normal @ turn
        )
        step = replace(blank, truth=pitched, command=command, effort_level=zero + 1)
        assert step.effort_weight == pytest.approx(0.3 if slope_share else 1, abs=1e-3)
