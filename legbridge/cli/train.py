"""``legbridge train``: train a policy or an estimator."""

from __future__ import annotations

import argparse
import logging

from legbridge.errors import InputError
from legbridge.parameter_files import parse_assignments
from legbridge.train.parameters import TrainParameters
from legbridge.train.run_folder import RunFolder
from legbridge.train.settings import PRESETS, load_settings

EXAMPLE = "legbridge train policy -o walk.onnx --preset quick --robot go1"
_SHORTCUTS = {
    "task": ("--task", "trot|stairs|get-up"),
    "robot": ("--robot", "NAME|FILE"),
    "teacher": ("--teacher", "BUNDLE"),
    "num_envs": ("--num-envs", "N"),
    "steps": ("--steps", "N"),
    "device": ("--device", "auto|cuda|cpu"),
    "seed": ("--seed", "N"),
    "fine_tune": ("--fine-tune", "BUNDLE"),
    "estimator_file": ("--estimator", "FILE"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=("policy", "estimator"))
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="the .onnx file; logs go in FILE's .run",
    )
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        help="quick: a modest result in minutes on a CPU; gpu: large batches",
    )
    parser.add_argument(
        "--params",
        metavar="FILE",
        help="a parameter file like config/train.yaml, whole or in part",
    )
    parser.add_argument(
        "--resume",
        action="store_true",
        help="continue this output's run, with its own settings",
    )
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="any setting in config/train.yaml",
    )
    for name, (flag, metavar) in _SHORTCUTS.items():
        parser.add_argument(
            flag,
            dest=name,
            metavar=metavar,
            help=f"short for --set {name}=...",
        )


def run(arguments: argparse.Namespace) -> int:
    shortcuts = {
        name: getattr(arguments, name)
        for name in _SHORTCUTS
        if getattr(arguments, name) is not None
    }
    for_policy = [name for name in shortcuts if name != "robot"]
    if for_policy and arguments.what == "estimator":
        flag = _SHORTCUTS[for_policy[0]][0]
        raise InputError(
            f"{flag} is for a policy; use --set estimator.NAME=VALUE, "
            "with a name from config/train.yaml"
        )
    overrides = {**parse_assignments(TrainParameters, arguments.set), **shortcuts}
    folder = RunFolder(arguments.output)
    resumed = folder.settings if arguments.resume and folder.settings.exists() else None
    settings = load_settings(arguments.preset, arguments.params, overrides, resumed)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("legbridge").setLevel(logging.INFO)

    if arguments.what == "estimator":
        from legbridge.train.estimator.run import train_estimator

        return 0 if train_estimator(settings, folder, arguments.resume) else 1

    from legbridge.train.policy.run import train_policy

    return 0 if train_policy(settings, folder, arguments.resume) else 1
