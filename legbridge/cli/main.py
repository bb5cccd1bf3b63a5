"""Choose the subcommand, and turn expected failures into one message and exit status 2.

Each subcommand is the module ``legbridge.cli.NAME``. It has ``EXAMPLE``,
``add_arguments(parser)`` and ``run(arguments) -> int``. It imports its extras inside
``run``, so that ``--help`` works without them.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from typing import Callable, Sequence

from legbridge.errors import LegbridgeError, explained
from legbridge.files import version

COMMANDS = {
    "sim": "Run the bridge against a simulated robot",
    "robot": "Run the bridge against a real robot",
    "drive": "Drive with the keyboard, or through a list of moves",
    "doctor": "Say what works on this machine and network, and how to mend the rest",
    "describe": "Write a robot's file from its URDF or MJCF",
    "import": "Make a bundle from another trainer's files",
    "inspect": "Show a bundle's contract",
    "check": "Give a go or no-go verdict on a bundle",
    "train": "Train a policy or an estimator",
    "replay": "Explain a recording, and score the estimator on it",
    "calibrate": "Adapt the estimator to one robot",
    "identify": "Fit a simulated twin to recordings of your robot",
}


def report_failures(name: str, job: Callable[[], int]) -> int:
    """The exit status of `job`. Bad input prints one message and gives 2."""
    try:
        status = job()
        sys.stdout.flush()
        return status
    except (LegbridgeError, ModuleNotFoundError) as error:
        message = explained(error)
    except KeyboardInterrupt:
        return 130
    except (
        BrokenPipeError
    ):  # as under `| head`; without the redirection, Python's flush at exit fails too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    print(f"{name}: {message}", file=sys.stderr)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="legbridge",
        description="Run learned walking policies on a quadruped.",
        epilog="example: legbridge sim --duration 15 --command 0.5 0 0",
    )
    parser.add_argument("--version", action="version", version=f"legbridge {version()}")
    subparsers = parser.add_subparsers(
        dest="subcommand", metavar="COMMAND", required=True
    )
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if words[:1] == [name]:
            module = importlib.import_module(
                f"legbridge.cli.{name.replace('import', 'import_')}"
            )
            subparser.epilog = f"example:\n  {module.EXAMPLE}"
            module.add_arguments(subparser)
    arguments = parser.parse_args(words)
    return report_failures(
        f"legbridge {arguments.subcommand}", lambda: module.run(arguments)
    )
