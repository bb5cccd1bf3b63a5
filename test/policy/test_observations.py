import numpy as np
import pytest
from networks import BY_JOINT, BY_LEG, contract
from scipy.spatial.transform import Rotation

from legbridge.policy.observations import ObservationBuilder, Signals
from legbridge.policy.terms import KINDS, History, Term

SIZES = dict.fromkeys(("velocity", "gyro", "gravity", "accel", "command"), 3)
SIZES.update(q=12, dq=12, last_action=12, time=1, tau=12, height=1, quaternion=4)


def signals(robots=1, **given):
    return Signals(
        **{
            name: np.zeros((robots, size)) + given.get(name, 0)
            for name, size in SIZES.items()
        }
    )


def observe(*terms, given, **changes):
    return (
        ObservationBuilder(contract(observation=terms, **changes))
        .build(signals(**given))[0]
        .tolist()
    )


def test_clipping_comes_before_or_after_the_scale_as_stated():
    given = {"gyro": np.array([-4, 0.25, 4])}
    assert observe(Term("angular_velocity", 2, clip=1), given=given) == [-2, 0.5, 2]
    assert observe(Term("angular_velocity", 2, clip_after_scale=1), given=given) == [
        -1,
        0.5,
        1,
    ]
    assert observe(
        Term("angular_velocity", (2, 2, 0.1)), given=given, observation_clip=3
    ) == [-3, 0.5, 0.4]


def test_joint_terms_follow_the_policys_order_or_their_own():
    changes = {
        "joints": BY_JOINT,
        "default_pose": [0] * 4 + [1] * 4 + [-2] * 4,
        "given": {"q": np.arange(12)},
    }
    assert observe(Term("absolute_joint_position"), **changes) == [
        3,
        0,
        9,
        6,
        4,
        1,
        10,
        7,
        5,
        2,
        11,
        8,
    ]
    assert observe(Term("joint_position"), **changes) == [
        3,
        0,
        9,
        6,
        3,
        0,
        9,
        6,
        7,
        4,
        13,
        10,
    ]
    assert observe(Term("joint_position", joints=BY_LEG), **changes) == [
        3,
        3,
        7,
        0,
        0,
        4,
        9,
        9,
        13,
        6,
        6,
        10,
    ]


@pytest.mark.parametrize(
    ("name", "moving", "standing"),
    [
        ("gait_phase", [1, -1, 0, 0], 0),
        ("gait_sine", [1, -1], 0),
        ("leg_clock", [0.25, 0.75], -1),
    ],
)
def test_a_clock_reads_its_phase_and_stops_under_a_small_command(
    name, moving, standing
):
    term = Term(name, period=0.8, offsets=(0, 0.5), stand_below=0.1)
    assert observe(
        term, given={"time": 1.0, "command": np.array([0, 0, 0.2])}
    ) == pytest.approx(moving)
    assert set(observe(term, given={"time": 1.0, "command": 0.05})) == {standing}


def test_roll_pitch_and_yaw_are_scipys():
    for rotation in Rotation.random(20, 0):
        given = {"quaternion": np.roll(rotation.as_quat(), 1)}
        assert observe(Term("rpy"), given=given) == pytest.approx(
            rotation.as_euler("xyz")
        )


def test_a_height_scan_and_a_constant():
    terms = Term("height_scan", points=2, offset=0.5), Term("constant", values=(3, 4))
    assert observe(*terms, given={"height": 0.25}) == [-0.25, -0.25, 3, 4]


@pytest.mark.parametrize(
    ("history", "own", "expected"),
    [
        (History(3, "frame", "oldest_first", "zeros"), None, [0, 0, 1, -1, 2, -2]),
        (History(3, "frame", "newest_first", "first"), None, [2, -2, 1, -1, 1, -1]),
        (History(3, "term", "oldest_first", "first"), None, [1, 1, 2, -1, -1, -2]),
        (History(3, "term", "newest_first", "zeros"), 1, [2, 1, 0, -2]),
        (History(ages=(0, 0, 1)), None, [2, -2, 2, -2, 1, -1]),
        (History(ages=(1,)), None, [1, -1]),
    ],
)
def test_history_after_two_steps(history, own, expected):
    terms = [Term("height_scan"), Term("height_scan", -1, history=own)]
    builder = ObservationBuilder(contract(observation=terms, history=history))
    builder.build(signals(height=1))
    assert builder.build(signals(height=2, time=0.02))[0].tolist() == expected


def test_a_robot_whose_time_is_zero_starts_its_history_afresh():
    builder = ObservationBuilder(
        contract(observation=[Term("height_scan")], history=History(2))
    )
    builder.build(signals(2, height=1))
    assert builder.build(
        signals(2, height=2, time=np.array([[0.02], [0]]))
    ).tolist() == [[1, 2], [0, 2]]


def test_torch_builds_what_numpy_builds():
    torch = pytest.importorskip("torch")
    options = {"period": 0.6, "stand_below": 1.5, "values": (1, 2)}
    terms = [
        Term(n, 2, clip=1, **{k: v for k, v in options.items() if k in kind.options})
        for n, kind in KINDS.items()
        if kind.signal not in ("named", "contacts")
    ]
    everything = contract(
        observation=terms, joints=BY_LEG, history=History(3, "term", fill="first")
    )
    ours, theirs = (
        ObservationBuilder(everything),
        ObservationBuilder(everything, torch.from_numpy),
    )
    rng = np.random.default_rng(0)
    for _ in range(4):
        values = {name: rng.normal(size=(5, size)) for name, size in SIZES.items()}
        tensors = {name: torch.from_numpy(value) for name, value in values.items()}
        assert theirs.build(Signals(**tensors)).numpy() == pytest.approx(
            ours.build(Signals(**values))
        )
