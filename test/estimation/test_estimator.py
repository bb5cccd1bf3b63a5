import dataclasses
import json

import numpy as np
import onnx
import pytest
from bench import GO2
from shared_data import SHARED, needs_shared
from walks import planar_error, velocities, walk

from legbridge import Estimator, LegbridgeError, RobotState
from legbridge.analysis.logs.read import load
from legbridge.estimation.estimator import FALLBACK_DURATION, estimator_path
from legbridge.estimation.leg_filter import LegFilter
from legbridge.files import shipped
from legbridge.robot import GRAVITY
from legbridge.rotations import quaternion_product


@pytest.fixture
def estimator():
    return Estimator.load()


def motionless(seconds, q, weight, rate=500):
    """A level robot whose feet bear `weight` newtons, with noise and a biased IMU."""
    noise, tau = (
        np.random.default_rng(0).normal,
        -GO2.kinematics.legs(q).jacobians[:, 2].ravel() * weight / 4,
    )
    for k in range(round(seconds * rate)):
        joints = q + noise(0, 1e-4, 12), noise(0, 0.05, 12), tau + noise(0, 0.2, 12)
        imu = (
            [1, 0, 0, 0],
            noise([0.01, -0.01, 0.01], 0.015),
            noise([0.3, -0.3, GRAVITY - 0.3], 0.1),
        )
        yield RobotState(k / rate, *joints, *imu)


@pytest.mark.parametrize("stride", [1, 3, 7, 10])
def test_it_beats_the_classical_filter_at_any_rate(estimator, stride):
    states, truth = walk().states[:2500:stride], walk().velocity[:2500:stride]
    ours, theirs = (
        planar_error(velocities(one, states), truth) for one in (estimator, LegFilter())
    )
    assert ours < 0.8 * theirs
    assert theirs < 0.15


@needs_shared
@pytest.mark.parametrize("name", ["standard", "transparent"])
def test_it_beats_the_classical_filter_on_a_real_robot(estimator, name):
    run = load(SHARED / f"logs/vicon/{name}-replay-position.npz")
    ours, theirs = (
        planar_error(velocities(one, run.states()), run.reference.velocity)
        for one in (estimator, LegFilter())
    )
    assert ours < 0.8 * theirs


def test_std_contacts_and_height_match_the_truth(estimator):
    run = walk()
    estimates = [estimator.update(state) for state in run.states]
    velocity, std, contacts, height = (
        np.array([getattr(one, name) for one in estimates])
        for name in ("velocity", "std", "contacts", "height")
    )
    assert np.mean(np.abs(velocity - run.velocity) <= 2 * std) > 0.95
    assert np.median(std) < 0.04  # m/s, under the sensor noise of a real walk
    assert np.mean((contacts > 0.5) == run.contacts) > 0.88
    assert np.abs(height - run.height).mean() < 0.01


@pytest.mark.parametrize("rate", [50, 500])
def test_standing_still_reads_zero_despite_a_biased_imu(estimator, rate):
    estimated = velocities(
        estimator, motionless(5, GO2.standing_pose, GO2.mass * GRAVITY, rate)
    )
    assert planar_error(estimated, 0 * estimated) < 0.005


@pytest.mark.parametrize(
    "pose", [GO2.standing_pose, GO2.folded_pose], ids=["held in the air", "lying"]
)
def test_off_its_feet_it_admits_that_it_cannot_know_and_does_not_run_away(
    estimator, pose
):
    *_, last = estimates = [
        estimator.update(state) for state in motionless(10, pose, 0.0, rate=50)
    ]
    assert last.std.min() > 0.4
    assert last.contacts.max() < 0.5
    assert max(np.linalg.norm(one.velocity) for one in estimates) < 0.3


def test_it_is_sure_again_soon_after_it_is_put_down(estimator):
    velocities(estimator, motionless(3, GO2.standing_pose, 0.0, rate=50))
    for state in motionless(0.6, GO2.standing_pose, GO2.mass * GRAVITY, rate=50):
        estimate = estimator.update(dataclasses.replace(state, time=state.time + 3))
    assert estimate.std.max() < 0.05


def test_a_slide_that_the_legs_cannot_feel_is_followed_or_admitted(estimator):
    for state in motionless(4, GO2.standing_pose, GO2.mass * GRAVITY):
        state.accel[0] += 1.5 * (state.time >= 3)
        estimate = estimator.update(state)
    assert abs(estimate.velocity[0] - 1.5) < 3 * estimate.std[0]


def test_heading_and_the_quaternions_sign_change_nothing(estimator):
    states, turn = walk().states[:1500], np.array([np.cos(1.2), 0, 0, np.sin(1.2)])
    turned = [
        dataclasses.replace(
            state, quaternion=(-1) ** k * quaternion_product(turn, state.quaternion)
        )
        for k, state in enumerate(states)
    ]
    np.testing.assert_allclose(
        velocities(Estimator.load(), turned), velocities(estimator, states), atol=1e-3
    )


def test_repeated_ticks_change_nothing_and_reset_forgets_everything(estimator):
    states = walk().states[:500]
    once = velocities(estimator, states)
    estimator.reset()
    np.testing.assert_array_equal(
        velocities(estimator, [s for s in states for _ in range(2)])[::2], once
    )


@pytest.mark.parametrize(
    ("lost", "jump"),
    [(20, 0), (400, 0), (0, -1000)],
    ids=["gap", "silence", "clock set back"],
)
def test_it_recovers_from_a_break(estimator, lost, jump):
    run, resume = walk(), 1200 + lost
    velocities(estimator, run.states[:1200])
    later = [
        dataclasses.replace(state, time=state.time + jump)
        for state in run.states[resume : resume + 500]
    ]
    assert (
        planar_error(velocities(estimator, later), run.velocity[resume : resume + 500])
        < 0.06
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("field", ["q", "dq", "tau", "quaternion", "gyro", "accel"])
def test_garbage_never_comes_out_and_the_learned_filter_returns(
    estimator, field, value
):
    run, end = walk(), 700 + round(FALLBACK_DURATION * 500)
    states = run.states[500:end]
    states[101:113] = [
        dataclasses.replace(s, **{field: getattr(s, field) * 0 + value})
        for s in states[101:113]
    ]
    estimates = [estimator.update(state) for state in states]
    assert all(
        np.isfinite([*one.velocity, *one.std, *one.contacts, one.height]).all()
        for one in estimates
    )
    assert (
        np.abs([one.velocity for one in estimates] - run.velocity[500:end])[50:].max()
        < 0.5
    )
    assert estimates[115].fallback
    assert not estimates[99].fallback and not estimates[-1].fallback


def edited(tmp_path, change):
    graph = onnx.load(estimator_path(None))
    metadata = json.loads(graph.metadata_props[0].value)
    change(metadata)
    graph.metadata_props[0].value = json.dumps(metadata)
    onnx.save(graph, tmp_path / "edited.onnx")
    return tmp_path / "edited.onnx"


def test_a_network_that_only_gives_nan_leaves_the_classical_filter_in_charge(tmp_path):
    def poison(metadata):
        metadata["description"]["initial_state"] = [np.nan] * len(
            metadata["description"]["initial_state"]
        )

    broken, states = Estimator.load(edited(tmp_path, poison)), walk().states[:700]
    estimates = [broken.update(state) for state in states]
    assert all(one.fallback for one in estimates)
    np.testing.assert_allclose(
        [one.velocity for one in estimates], velocities(LegFilter(), states)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda metadata: metadata.update(format_version=99), "upgrade"),
        (
            lambda metadata: metadata["description"].pop("initial_state"),
            "initial_state",
        ),
        (
            lambda metadata: metadata["description"]["initial_state"].pop(),
            "initial_state",
        ),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    with pytest.raises(LegbridgeError, match=f"edited.onnx.*{message}"):
        Estimator.load(edited(tmp_path, change))


def test_a_policy_is_refused():
    with pytest.raises(LegbridgeError, match="kind is 'policy'"):
        Estimator.load(shipped("models/go2_policy.onnx"))
