"""What a policy can do, through the whole bridge in our own simulator.

Run: python -m benchmarks.policy [BUNDLE...] [--only PART...]

Tracking, power and delay are those of `legbridge check`, so the two always agree.
Its errors are RMS from 1 s after each change of command, and its power includes a run
at the policy's top speed. Speeds and kicks are a Go2's, and are scaled for a robot of
another size.
"""

import argparse
import bisect
import dataclasses
import json
import math

import numpy as np

from legbridge.analysis.check import jobs
from legbridge.analysis.check.assessment import FALLS
from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.episode import Episode, Runner, Subject
from legbridge.control.limits import STILL
from legbridge.control.parameters import BridgeParameters
from legbridge.errors import LegbridgeError
from legbridge.parameter_files import load_parameters
from legbridge.sim.cores import process_pool
from legbridge.sim.parameters import SimParameters
from legbridge.sim.scoring.gait import gait_shape
from legbridge.sim.scoring.measures import chatter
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


def stairs_backwards(subject, seed):
    """The tallest riser that it climbs tail first, to 2 cm."""
    runner = jobs.runner_for(subject)
    scale = runner.robot.scale

    def climbs(riser, walk_seed):
        episode = jobs.on_stairs(riser * scale.length, walk_seed, runner.robot)
        walk = runner.prepare(episode)
        walk.plant.turn(math.pi)
        wait, crossing = episode.script
        backwards = crossing._replace(seconds=20.0, command=(-0.5, 0.0, 0.0))
        return walk.play(one.scaled(scale) for one in (wait, backwards))

    def fails(riser):
        seeds = jobs.seeds(seed, CROSSINGS, "backwards")
        return not all(climbs(riser, one) for one in seeds)

    climbed = bisect.bisect_left(RISERS, True, key=fails)
    return {"riser_backwards_m": scale.length * (0, *RISERS)[climbed]}


def gait(subject, seed):
    """At 0.5 m/s, and then at rest. The simulator has a walking robot's noise."""
    runner = jobs.runner_for(subject)
    figures = {}
    for name, command in (("walking", STROLL), ("at_rest", STILL)):
        run = runner.run(Episode("a stroll", (Segment(7.0, command),), seed))
        if run.failure:
            return {"gait_failure": str(run.failure)}
        figures[f"chatter_{name}_n_m"] = chatter(run.trace.scored()).value
        if command == STROLL:
            shape = gait_shape(run.trace)
    return {
        "foot_lift_front_m": shape.lift[0],
        "foot_lift_rear_m": shape.lift[1],
        "track_m": min(shape.track),
        "pitch_rad": shape.pitch,
        **figures,
    }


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
    "stairs": [(stairs, 1), (stairs, -1), (stairs_backwards,)],
    "gait": [(gait,)],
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
        "bundles", nargs="*", default=["trot"], help="files or shipped names"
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


def measure(bundle, arguments):
    bridge = load_parameters(BridgeParameters, "bridge", [arguments.params])
    sim = SimParameters(model=arguments.model)
    runner = Runner(Subject(bundle, arguments.estimator, bridge, sim))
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
        arguments = parse_arguments()
        for bundle in arguments.bundles:
            figures = {"bundle": bundle, **measure(bundle, arguments)}
            print(json.dumps(figures), flush=True)
    except LegbridgeError as error:
        raise SystemExit(str(error)) from None
