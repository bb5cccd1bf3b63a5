"""``legbridge calibrate``: adapt the estimator to one robot."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from legbridge.analysis.logs import read
from legbridge.files import refuse_overwriting, write_atomically

EXAMPLE = "legbridge calibrate sport_walk.mcap -o estimator.onnx"
_LONGEST = 400.0  # s of recording in all, which keeps the command under two minutes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "logs",
        nargs="+",
        metavar="LOG",
        help="MCAP, a ROS 2 bag, NPZ or CSV, with a reference",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="FILE",
        help="the estimator file to write",
    )
    parser.add_argument(
        "--estimator",
        metavar="FILE",
        help="the estimator to start from; the shipped one by default",
    )
    read.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    output = arguments.output.expanduser()
    refuse_overwriting([output], [*arguments.logs, arguments.robot])
    logging.basicConfig(format="%(message)s")
    logging.getLogger("legbridge").setLevel(logging.INFO)
    options = read.options_from(arguments)
    limit = _LONGEST / len(arguments.logs)
    logs = [read.load(path, options, limit) for path in arguments.logs]
    for samples in logs:
        if samples.time[-1] > limit - 0.1:
            print(f"{samples.path}: using its first {limit:.0f} s")

    from legbridge.train.estimator.calibration import calibrate

    result = calibrate(logs, arguments.estimator)
    print(
        f"Planar RMS error on the {result.held_back:.1f} s held back: "
        f"{result.before:.4f} m/s before, {result.after:.4f} m/s after."
    )
    if not result.after < result.before:
        print(
            "That is no better, so nothing was written. "
            "Keep the estimator you have, or record a longer walk."
        )
        return 1
    write_atomically(output, result.content)
    print(f"Wrote {output}. Use it with --estimator {output}")
    return 0
