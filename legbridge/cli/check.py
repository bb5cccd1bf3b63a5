"""``legbridge check``: a go or no-go on a bundle, from a simulator made to differ."""

from __future__ import annotations

import argparse
import dataclasses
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
    from legbridge.analysis.check.episode import Runner
    from legbridge.analysis.check.parameters import CheckParameters
    from legbridge.analysis.identification.gap import Gap

EXAMPLE = "legbridge check policy.onnx --report report.html  # 0 is a go and 1 a no-go"

_DRIVING = {"shadow": False, "passive": False}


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
        help="also check this bundle, and show the two side by side",
    )
    parser.add_argument(
        "--report", metavar="FILE", help="write an HTML report that works offline"
    )
    parser.add_argument(
        "--json",
        metavar="FILE",
        help="write the result as JSON; - prints it instead of the summary",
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
        help="a recording of your robot: measure its gap to the simulator",
    )
    add_replay_arguments(parser)
    read.add_arguments(parser, robot=False, reference=False)


def run(arguments: argparse.Namespace) -> int:
    from legbridge.analysis.check import summary
    from legbridge.analysis.check.assessment import check
    from legbridge.analysis.check.report import render
    from legbridge.sim.cores import process_pool

    if (arguments.kp or arguments.kd) and not arguments.log:
        raise InputError(
            "--kp and --kd describe a recording; add --log, or leave them out"
        )
    runners = _runners(arguments)
    parameters = _parameters(arguments, runners[0].robot)
    _refuse_overwriting(arguments, runners)
    gap = _gap(arguments, runners[0])
    prints_json = arguments.json == "-"
    if gap and not prints_json:
        print(summary.gap_text(gap), end="\n\n", flush=True)

    gaps = [gap, gap.without_ranges() if gap else None]
    with process_pool() as pool:
        assessments = [
            check(runner, parameters, pool, its_gap)
            for runner, its_gap in zip(runners, gaps)
        ]
    results = [assessment.result for assessment in assessments]
    if prints_json:
        print(summary.as_json(results), end="", flush=True)
    else:
        print(summary.text(results), flush=True)
    if arguments.json and not prints_json:
        write_atomically(arguments.json, summary.as_json(results))
    if arguments.report:
        write_atomically(arguments.report, render(results, runners[0], assessments[0]))
    return 1 if results[0].reasons else 0


def _parameters(arguments: argparse.Namespace, robot: Robot) -> CheckParameters:
    """The shipped thresholds are scaled to the robot, and the user's are not."""
    from legbridge.analysis.check.parameters import CheckParameters

    for_go2 = load_parameters(CheckParameters, "check", [shipped("config/check.yaml")])
    values = read_values(CheckParameters, "check", arguments.params)
    flags = {"seed": arguments.seed, "episodes": arguments.episodes}
    given = {name: value for name, value in flags.items() if value is not None}
    return updated(apply_values(for_go2.scaled_to(robot), values), given)


def _runners(arguments: argparse.Namespace) -> list[Runner]:
    """One for the bundle, and one for any that it is checked against."""
    from legbridge.analysis.check.episode import Runner, Subject
    from legbridge.analysis.check.parameters import CheckParameters
    from legbridge.sim.parameters import SimParameters

    bridge = load_parameters(BridgeParameters, "bridge", arguments.params, _DRIVING)
    joints = load_parameters(CheckParameters, "check", arguments.params).joints
    robot = arguments.robot or bridge.robot
    files = bridge.policy_files or (shipped_trots(Robot.load(robot)) if robot else [])
    subject = Subject(
        policy=arguments.bundle or next(iter(files), ""),
        estimator=arguments.estimator or bridge.estimator,
        bridge=bridge,
        sim=SimParameters(model=arguments.model, joints=joints),
        robot=Robot.load(robot) if robot else None,
    )
    runners = [Runner(subject)]
    if arguments.against:
        other = dataclasses.replace(
            subject, policy=arguments.against, robot=runners[0].robot
        )
        runners.append(Runner(other))
    if len({runner.policy.purpose for runner in runners}) > 1:
        raise InputError(
            f"--against {arguments.against}: a policy that walks cannot be compared "
            "with one that gets up; check each by itself"
        )
    for runner in runners:
        runner.require_runnable()
    return runners


def _refuse_overwriting(arguments: argparse.Namespace, runners: list[Runner]) -> None:
    inputs = [str(policy_path(runner.subject.policy)) for runner in runners]
    inputs += [name.rpartition(":")[0] for name in inputs if is_controller(name)]
    inputs += [runners[0].subject.estimator, arguments.robot, arguments.model]
    inputs += [arguments.log, *arguments.params]
    refuse_overwriting([arguments.report, arguments.json], inputs)


def _gap(arguments: argparse.Namespace, runner: Runner) -> Gap | None:
    from legbridge.analysis.identification.excerpt import load_excerpt
    from legbridge.analysis.identification.gap import measure_gap
    from legbridge.sim.scene import load_spec

    if not arguments.log:
        return None
    sim = runner.subject.sim
    options = read.options_from(arguments, robot=runner.robot)
    excerpt = load_excerpt(arguments.log, arguments.kp, arguments.kd, options)
    spec = load_spec(runner.robot, sim.model, sim.joints)
    return measure_gap(excerpt, spec, runner.estimator, runner.provenance)
