"""What training costs beside bare physics, and what `--preset quick` reaches.

Run: python -m benchmarks.training [--robot FILE] [--teacher BUNDLE] [--steps N]

The physics is timed inside the very same run, so the ratio holds on other machines.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import torch

from benchmarks import policy
from legbridge.analysis.check.episode import Subject
from legbridge.control.parameters import BridgeParameters
from legbridge.files import write_atomically
from legbridge.sim.parameters import SimParameters
from legbridge.train.hardware import choose_hardware
from legbridge.train.policy.export import export_bundle
from legbridge.train.policy.learner import Learner
from legbridge.train.settings import chosen_robot, load_settings
from legbridge.train.task.environment import Environment


class Stopwatch:
    """It stands in for `function`, and adds up the time that it takes."""

    def __init__(self, function):
        self._function = function
        self.seconds = 0.0

    def __call__(self, *arguments):
        began = time.perf_counter()
        result = self._function(*arguments)
        self.seconds += time.perf_counter() - began
        return result


def train(settings, output):
    began = time.perf_counter()
    hardware = choose_hardware(settings)
    torch.set_num_threads(hardware.threads)
    torch.manual_seed(settings.seed)
    robot = chosen_robot(settings)
    environment = Environment(settings, robot, hardware, settings.seed)
    environment.physics.step = physics = Stopwatch(environment.physics.step)
    environment.step = task = Stopwatch(environment.step)
    learner = Learner(environment)
    while learner.steps < settings.steps:
        learner.iterate()
    bundle = export_bundle(learner.average, settings, robot, {"runs": []})
    write_atomically(output, bundle)
    seconds = time.perf_counter() - began
    return {
        "steps": learner.steps,
        "threads": hardware.threads,
        "seconds": seconds,
        "physics_seconds": physics.seconds,
        "task_seconds": task.seconds - physics.seconds,
        "run_over_physics": seconds / physics.seconds,
    }


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.training",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--robot", metavar="FILE")
    parser.add_argument("--teacher", metavar="BUNDLE")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--params", metavar="FILE")
    parser.add_argument("-o", "--output", type=Path, help="keep the bundle here")
    arguments = parser.parse_args()
    given = {
        name: getattr(arguments, name)
        for name in ("robot", "teacher", "steps", "seed")
        if getattr(arguments, name) is not None
    }
    settings = load_settings("quick", arguments.params, {"device": "cpu", **given})
    with tempfile.TemporaryDirectory() as folder:
        output = arguments.output or Path(folder) / "quick.onnx"
        figures = train(settings, output)
        subject = Subject(str(output), "", BridgeParameters(), SimParameters())
        figures.update(policy.course(subject, 0))
    print(json.dumps(figures, default=float))


if __name__ == "__main__":
    main()
