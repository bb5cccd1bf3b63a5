"""``legbridge replay``: explain a recording, and score the estimator on it."""

from __future__ import annotations

import argparse
from pathlib import Path

from legbridge.analysis.logs import read
from legbridge.errors import InputError
from legbridge.files import refuse_overwriting, write_atomically
from legbridge.policy.bundle import Policy

EXAMPLE = "legbridge replay blackbox.mcap --policy trot --report run.html"
_FORMATS = (".png", ".svg", ".pdf")
_PROGRESS = "{n:.0f} s replayed in {elapsed}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="MCAP, a ROS 2 bag, NPZ or CSV")
    parser.add_argument(
        "--policy",
        metavar="BUNDLE",
        help="also run this bundle over the recording, and compare what it sees with "
        "simulation",
    )
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="write an HTML page with the timeline, plots and the motion in 3D",
    )
    parser.add_argument(
        "--estimator",
        metavar="FILE",
        help="an estimator file; the shipped one by default",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="the estimator's plot: PNG, SVG or PDF (default: LOG_replay.png, here)",
    )
    read.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    plot = arguments.plot or Path(f"{Path(arguments.log).resolve().stem}_replay.png")
    if plot.suffix.lower() not in _FORMATS:
        raise InputError(f"--plot {plot}: the name must end in {', '.join(_FORMATS)}")
    inputs = [arguments.log, arguments.policy, arguments.estimator, arguments.robot]
    refuse_overwriting([plot, arguments.report], inputs)
    if arguments.report and arguments.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {arguments.report}: the name must end in .html")
    policy = Policy.load(arguments.policy) if arguments.policy else None
    options = read.options_from(arguments, policy.robot if policy else None)
    if policy and options.robot:
        options.robot.require_same_legs(policy.robot, arguments.policy)

    from tqdm import tqdm

    from legbridge.analysis.explain.explanation import explain
    from legbridge.analysis.explain.report import render_report
    from legbridge.analysis.explain.words import terminal_lines
    from legbridge.analysis.logs.scores import save_plot

    with tqdm(bar_format=_PROGRESS, delay=1, leave=False, disable=None) as bar:
        result = explain(
            arguments.log,
            options,
            arguments.estimator,
            policy,
            progress=lambda time: bar.update(time - bar.n),
        )
    print(*terminal_lines(result), sep="\n")
    truth = result.truth.alignment.velocity if result.truth else None
    save_plot(result.replay, truth, plot)
    print(f"Plot: {plot}")
    if arguments.report:
        write_atomically(arguments.report, render_report(result))
        print(f"Report: {arguments.report}")
    return 0
