"""``legbridge check``: a go or no-go on a bundle, from a simulator made to differ."""

from __future__ import annotations

import argparse
import dataclasses
import sys
from typing import TYPE_CHECKING

from legbridge.analysis.logs import read
from legbridge.cli.identify import add_replay_arguments
from legbridge.control.parameters import BridgeParameters
from legbridge.errors import InputError
from legbridge.files import refuse_overwriting, shipped, write_atomically
from legbridge.parameter_files import apply_values, load_parameters, read_values
from legbridge.parameters import updated
from legbridge.policy.bundle import is_controller, policy_path, shipped_trots
from legbridge.robot import Robot

if TYPE_CHECKING:
    from legbridge.analysis.check.episode import Runner, Subject
    from legbridge.analysis.check.parameters import CheckParameters
    from legbridge.analysis.identification.gap import Gap, RecordedRobot
    from legbridge.sim.parameters import SimParameters

EXAMPLE = "legbridge check policy.onnx --report report.html  # 0 is a go and 1 a no-go"

_DRIVING = {"shadow": False, "passive": False}
_MOST_SEEDS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bundle",
        nargs="?",
        metavar="BUNDLE",
        help="a file, a controller as FILE.py:CLASS, or a shipped name "
        "(default: the robot's trot)",
    )
    parser.add_argument(
        "--estimator", metavar="FILE", help="default: the shipped estimator"
    )
    parser.add_argument(
        "--robot",
        metavar="NAME|FILE",
        help="a robot with the legs of the bundle's, such as one that carries more "
        "(default: the bundle's own)",
    )
    parser.add_argument(
        "--params",
        metavar="FILE",
        action="append",
        default=[],
        help="a ROS parameter file, whose sections check and bridge apply; may be "
        "repeated",
    )
    parser.add_argument(
        "--against",
        metavar="BUNDLE",
        action="append",
        default=[],
        help="also check this policy, on the commands that all allow; may be repeated",
    )
    parser.add_argument(
        "--report", metavar="FILE", help="write an HTML report that works offline"
    )
    parser.add_argument(
        "--json",
        metavar="FILE",
        help="write the result as JSON; - prints it instead of the summary",
    )
    parser.add_argument(
        "--csv", metavar="FILE", help="write one row for each policy and seed"
    )
    parser.add_argument(
        "--seeds",
        type=int,
        default=1,
        metavar="N",
        help="repeat the check on N seeds from --seed on, for means and spreads",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument(
        "--episodes",
        type=int,
        metavar="N",
        help="run each episode N times, with other noise",
    )
    parser.add_argument(
        "--log",
        metavar="LOG",
        help="a recording of your robot: check on its twin, and measure the gap",
    )
    add_replay_arguments(parser)
    read.add_arguments(parser, robot=False, reference=False)


def run(arguments: argparse.Namespace) -> int:
    from legbridge.analysis.check import export, summary
    from legbridge.analysis.check.comparison import check_seeds, fair_runners
    from legbridge.analysis.check.report import render
    from legbridge.analysis.check.result import Series
    from legbridge.analysis.check.standing import clear_failed_trial
    from legbridge.sim.cores import process_pool

    if (arguments.kp or arguments.kd) and not arguments.log:
        raise InputError(
            "--kp and --kd describe a recording; add --log, or leave them out"
        )
    if not 1 <= arguments.seeds <= _MOST_SEEDS:
        raise InputError(f"--seeds must be from 1 to {_MOST_SEEDS}")
    subject = _subject(arguments)
    sources = [subject.policy, *arguments.against]
    robot = fair_runners(subject, sources)[0].robot
    parameters = _parameters(arguments, robot)
    _refuse_overwriting(arguments, subject, sources)
    recorded = _recorded_robot(arguments, robot)
    sim = _simulated_robot(arguments.model, parameters, robot, recorded)
    most_chatter = parameters.limits.chatter
    subject = dataclasses.replace(subject, sim=sim, most_chatter=most_chatter)
    runners = fair_runners(subject, sources)
    gaps = _gaps(recorded, runners)
    prints_json = arguments.json == "-"
    if gaps[0] and not prints_json:
        print(summary.gap_text(gaps[0]), end="\n\n", flush=True)

    with process_pool() as pool:
        assessments = [
            check_seeds(runner, parameters, arguments.seeds, pool, gap)
            for runner, gap in zip(runners, gaps)
        ]
    policies = [Series([one.result for one in seeds]) for seeds in assessments]
    if prints_json:
        print(export.as_json(policies), end="", flush=True)
    else:
        print(summary.text(policies), flush=True)
    if arguments.json and not prints_json:
        write_atomically(arguments.json, export.as_json(policies))
    if arguments.csv:
        write_atomically(arguments.csv, export.as_csv(policies))
    worst = policies[0].worst
    if arguments.report:
        shown = next(one for one in assessments[0] if one.result is worst)
        write_atomically(arguments.report, render(policies, runners[0], shown))
    # A comparison holds the commands to those that all policies allow.
    is_whole_go = not worst.reasons and not arguments.against
    if is_whole_go and clear_failed_trial(subject.policy, worst.policy_sha256):
        print(f"{subject.policy}: this go replaces its failed trial.", file=sys.stderr)
    return 1 if worst.reasons else 0


def _parameters(arguments: argparse.Namespace, robot: Robot) -> CheckParameters:
    """The shipped thresholds are scaled to the robot, and the user's are not."""
    from legbridge.analysis.check.parameters import CheckParameters

    for_go2 = load_parameters(CheckParameters, "check", [shipped("config/check.yaml")])
    values = read_values(CheckParameters, "check", arguments.params)
    flags = {"seed": arguments.seed, "episodes": arguments.episodes}
    given = {name: value for name, value in flags.items() if value is not None}
    return updated(apply_values(for_go2.scaled_to(robot), values), given)


def _subject(arguments: argparse.Namespace) -> Subject:
    from legbridge.analysis.check.episode import Subject
    from legbridge.sim.parameters import SimParameters

    bridge = load_parameters(BridgeParameters, "bridge", arguments.params, _DRIVING)
    robot = arguments.robot or bridge.robot
    files = bridge.policy_files or (shipped_trots(Robot.load(robot)) if robot else [])
    return Subject(
        policy=arguments.bundle or next(iter(files), ""),
        estimator=arguments.estimator or bridge.estimator,
        bridge=bridge,
        sim=SimParameters(model=arguments.model),
        robot=Robot.load(robot) if robot else None,
    )


def _refuse_overwriting(
    arguments: argparse.Namespace, subject: Subject, sources: list[str]
) -> None:
    inputs = [str(policy_path(source)) for source in sources]
    inputs += [name.rpartition(":")[0] for name in inputs if is_controller(name)]
    inputs += [subject.estimator, arguments.robot, arguments.model]
    inputs += [arguments.log, *arguments.params]
    refuse_overwriting([arguments.report, arguments.json, arguments.csv], inputs)


def _recorded_robot(
    arguments: argparse.Namespace, robot: Robot
) -> RecordedRobot | None:
    from legbridge.analysis.identification.excerpt import load_excerpt
    from legbridge.analysis.identification.gap import RecordedRobot

    if not arguments.log:
        return None
    options = read.options_from(arguments, robot=robot)
    excerpt = load_excerpt(arguments.log, arguments.kp, arguments.kd, options)
    return RecordedRobot.of(excerpt, arguments.model)


def _simulated_robot(
    model: str,
    parameters: CheckParameters,
    robot: Robot,
    recorded: RecordedRobot | None,
) -> SimParameters:
    """The user's own values, or else the twin of a recorded robot."""
    from legbridge.sim.parameters import SimParameters, WorldParameters

    joints, body = parameters.joints, parameters.world
    if recorded and recorded.twin and not parameters.knows_robot(robot):
        joints, body = recorded.twin.joint_parameters(), recorded.twin.body_parameters()
    world = WorldParameters(**dataclasses.asdict(body))
    return SimParameters(model=model, joints=joints, world=world)


def _gaps(recorded: RecordedRobot | None, runners: list[Runner]) -> list[Gap | None]:
    if recorded is None:
        return [None] * len(runners)
    gap = recorded.gap(runners[0].subject.sim, runners[0].estimator)
    return [
        dataclasses.replace(gap, measurements=recorded.measurements(runner.provenance))
        for runner in runners
    ]
