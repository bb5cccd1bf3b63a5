"""What a policy can do, through the whole bridge in our own simulator.

Run: python -m benchmarks.policy [BUNDLE] [--only PART...]

Tracking, power and delay are those of `legbridge check`, so the two always agree.
Speeds and kicks are a Go2's, and are scaled for a robot of another size.
"""

import argparse
import dataclasses
import json
import math

import numpy as np

from legbridge.analysis.check import jobs
from legbridge.analysis.check.assessment import FALLS
from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.episode import Episode, Runner, Subject
from legbridge.control.parameters import BridgeParameters
from legbridge.errors import LegbridgeError
from legbridge.parameter_files import load_parameters
from legbridge.sim.cores import process_pool
from legbridge.sim.parameters import SimParameters
from legbridge.sim.scoring.walk import Segment

STROLL = (0.5, 0.0, 0.0)
KICKS = (2, 3, 4)  # m/s
KICKS_OF_EACH = 24
RECOVERY_TIME = 2.4  # s from one kick's stride to the next one's
RISERS = tuple(np.arange(2, 32, 2) / 100)  # m
CROSSINGS = 3  # of each flight, which must all succeed


def course(subject, seed):
    """Means over the check's course."""
    (course_seed,) = jobs.seeds(seed, 1, "course")
    outcome = jobs.run(subject, jobs.course(course_seed))
    if outcome.failure:
        return {"course_failure": str(outcome.failure)}
    return {
        "tracking_error_m_s": outcome.measures["tracking_error"].value,
        "yaw_error_rad_s": outcome.measures["yaw_error"].value,
        "power_w": outcome.measures["power"].value,
    }


def delay(subject, seed):
    axis = AXES["delay"]
    rungs = jobs.search(subject, axis, 0.02, jobs.seeds(seed, 1, "delay"))
    return {"delay_survived_ms": 1000 * jobs.hardest_survived(axis, rungs)}


def kicks(subject, seed, size):
    """Each comes from another side, at a random moment of the stride."""
    runner = jobs.runner_for(subject)
    scale = runner.robot.scale
    walk = None
    survived = 0
    for index, walk_seed in enumerate(jobs.seeds(seed, KICKS_OF_EACH, f"kick {size}")):
        if walk is None or walk.failure:
            walk = runner.prepare(Episode("kicks", (), walk_seed))
            if not walk.play([Segment(1.0, STROLL).scaled(scale)]):
                continue
        bearing = math.tau * index / KICKS_OF_EACH
        push = size * scale.speed * np.array([math.cos(bearing), math.sin(bearing), 0])
        survived += walk.follow(Segment(RECOVERY_TIME, STROLL, push).scaled(scale))
    return {f"kicks_survived_at_{size * scale.speed:.2g}_m_s": survived / KICKS_OF_EACH}


def stairs(subject, seed, sign):
    """The tallest riser of a flight of eight steps, to 2 cm."""
    axis = dataclasses.replace(AXES["stairs"], ladder=RISERS, real=0.16, signs=(sign,))
    axis = axis.for_robot(jobs.runner_for(subject).robot)
    rungs = jobs.search(subject, axis, 0.0, jobs.seeds(seed, CROSSINGS, "stairs"))
    name = "riser_up_m" if sign > 0 else "riser_down_m"
    return {name: jobs.hardest_survived(axis, rungs)}


def foot_lift(subject, seed):
    """How high a foot rises in the median swing, at 0.5 m/s."""
    script = (Segment(5.0, STROLL),)
    run = jobs.runner_for(subject).run(Episode("a stroll", script, seed))
    if run.failure:
        return {"foot_lift_failure": str(run.failure)}
    trace = run.trace
    heights = trace.feet[trace.is_scored, :, 2]
    is_loaded = trace.is_loaded[trace.is_scored]
    peaks = [swing_peaks(heights[:, leg], is_loaded[:, leg]) for leg in range(4)]
    return {
        "foot_lift_front_m": np.median(peaks[0] + peaks[1] or [0]),
        "foot_lift_rear_m": np.median(peaks[2] + peaks[3] or [0]),
    }


def swing_peaks(height, is_loaded):
    """For each sample in the air, the top of its swing above the foot's loaded height.

    Counting samples and not swings keeps brief bounces from deciding a median.
    """
    changes = np.flatnonzero(np.diff(is_loaded)) + 1
    peaks = []
    for start, end in zip(changes, changes[1:]):
        if not is_loaded[start]:
            peak = height[start:end].max() - np.median(height[is_loaded])
            peaks += [peak] * (end - start)
    return peaks


def getting_up(subject, seed):
    """From limp drops onto a side or the back, within the bridge's limits."""
    falls = [
        jobs.run(subject, jobs.fall(one)) for one in jobs.seeds(seed, FALLS, "fall")
    ]
    measures = jobs.get_up_measures(falls)
    return {
        "gets_up": 1 - measures["failed_get_ups"],
        "get_up_peak_joint_speed_rad_s": measures["get_up_joint_speed"],
    }


PARTS = {
    "course": [(course,)],
    "delay": [(delay,)],
    "kicks": [(kicks, size) for size in KICKS],
    "stairs": [(stairs, 1), (stairs, -1)],
    "lift": [(foot_lift,)],
    "get-up": [(getting_up,)],
}
"""Each job is a function, and its arguments after the subject and the seed."""


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.policy",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "bundle", nargs="?", default="", help="a file or a shipped name (default: trot)"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        metavar="PART",
        help=f"of {', '.join(PARTS)} (default: all that suit the bundle's purpose)",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--estimator", default="", metavar="FILE")
    parser.add_argument("--params", metavar="FILE", help="for the bridge")
    parser.add_argument("--model", default="", metavar="XML", help="in place of ours")
    return parser.parse_args()


def measure(arguments):
    bridge = load_parameters(BridgeParameters, "bridge", [arguments.params])
    sim = SimParameters(model=arguments.model)
    runner = Runner(Subject(arguments.bundle, arguments.estimator, bridge, sim))
    walks = runner.policy.contract.purpose == "walk"
    parts = arguments.only or [part for part in PARTS if (part != "get-up") == walks]
    with process_pool() as pool:
        futures = [
            pool.submit(function, runner.subject, arguments.seed, *rest)
            for part in parts
            for function, *rest in PARTS[part]
        ]
        figures = [item for future in futures for item in future.result().items()]
    return {
        name: value if isinstance(value, str) else float(f"{value:.3g}")
        for name, value in figures
    }


if __name__ == "__main__":
    try:
        print(json.dumps(measure(parse_arguments()), indent=2))
    except LegbridgeError as error:
        raise SystemExit(str(error)) from None
