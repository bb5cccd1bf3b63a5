"""A policy's training, from its start or its checkpoint to a bundle.

SIGINT and SIGTERM save and stop it, and SIGUSR1 saves it.
"""

from __future__ import annotations

import logging
import time
from contextlib import closing
from typing import Any, Mapping

import torch

from legbridge.errors import InputError, LegbridgeError
from legbridge.files import write_atomically
from legbridge.parameters import flatten
from legbridge.policy.bundle import Policy
from legbridge.train.checkpoint import load_checkpoint, save_checkpoint
from legbridge.train.hardware import Hardware, anyone, fitted_to_memory, joined_hardware
from legbridge.train.parameters import TrainParameters
from legbridge.train.policy.export import describe_teacher, export_bundle, read_weights
from legbridge.train.policy.learner import Learner
from legbridge.train.progress import Progress, SaveTimer, asked_to_stop, caught_signals
from legbridge.train.run_folder import RunFolder
from legbridge.train.settings import BOUND_TO_WEIGHTS, check_length, chosen_robot
from legbridge.train.task.environment import Environment

_log = logging.getLogger(__name__)
_SHOWN = ("task/reward", "task/tracking_error", "task/diverged")
_KEPT_BUNDLES = 20  # at most, spread evenly over a run; its last is seldom its best


def train_policy(settings: TrainParameters, folder: RunFolder, resume: bool) -> bool:
    """Train until the last step or a signal. Returns whether the bundle is current."""
    checkpoint = None
    if resume and folder.checkpoint.exists():
        checkpoint = load_checkpoint(folder.checkpoint, "policy")
        _require_same_network(settings, checkpoint["settings"])
    else:
        check_length(settings)
    robot = chosen_robot(settings)
    with joined_hardware(settings) as hardware, caught_signals() as caught:
        settings = fitted_to_memory(settings, hardware)
        torch.set_num_threads(hardware.threads)
        # A resumed run must not replay the random numbers of its beginning.
        seed = settings.seed + 1_000_003 * hardware.rank
        seed += checkpoint["learner"]["steps"] if checkpoint else 0
        torch.manual_seed(seed)
        environment = Environment(settings, robot, hardware, seed)
        learner = Learner(environment, hardware.rank, hardware.world_size)
        if checkpoint:
            learner.restore(checkpoint["learner"])
        elif settings.fine_tune:
            learner.start_from(read_weights(settings.fine_tune))
        if hardware.rank == 0:
            return _Leader(learner, hardware, folder, checkpoint).train(caught)
        while _goes_on(learner, hardware, caught):
            learner.iterate()
        return True


def _goes_on(learner: Learner, hardware: Hardware, caught: set[int]) -> bool:
    is_finished = learner.steps >= learner.settings.steps
    return not is_finished and not anyone(asked_to_stop(caught), hardware)


class _Leader:
    """The first process, which also reports and saves."""

    def __init__(
        self,
        learner: Learner,
        hardware: Hardware,
        folder: RunFolder,
        checkpoint: Mapping[str, Any] | None,
    ) -> None:
        settings = learner.settings
        self._learner = learner
        self._hardware = hardware
        self._folder = folder
        self._began = time.monotonic()
        self._kept_stage = _KEPT_BUNDLES * learner.steps // settings.steps
        self._earlier_runs = []
        self._teacher = describe_teacher(settings.teacher) if settings.teacher else None
        if checkpoint:
            self._began -= checkpoint["seconds"]
            self._earlier_runs = checkpoint["earlier_runs"]
            _log.info("Resuming at step %d.", learner.steps)
        else:
            if settings.fine_tune:
                provenance = Policy.load(settings.fine_tune).contract.provenance
                self._earlier_runs = provenance["runs"]
            folder.set_aside()
        folder.write_snapshot(flatten(settings), hardware.name)
        message = "Training on %s with %s. Checkpoint and logs: %s"
        _log.info(message, hardware.name, hardware.backend, folder.path)

    def train(self, caught: set[int]) -> bool:
        learner = self._learner
        total = max(learner.settings.steps, learner.steps)
        timer = SaveTimer(caught, learner.settings.save_interval)
        with closing(Progress(self._folder, learner.steps, total, _SHOWN)) as progress:
            while _goes_on(learner, self._hardware, caught):
                figures = learner.iterate()
                progress.update(learner.steps, figures)
                if timer.due():
                    self._save(progress)
            is_saved = self._save(progress)
        if is_saved:
            message = "Wrote %s. Run `legbridge check` on it before it moves a robot."
            _log.info(message, self._folder.output)
        return is_saved

    def _save(self, progress: Progress) -> bool:
        """Write the checkpoint, then the bundle. Returns whether both were written."""
        learner = self._learner
        if not all(one.isfinite().all() for one in learner.network.parameters()):
            raise LegbridgeError(
                "the policy's weights diverged; "
                "lower ppo.kl, and --resume from the last checkpoint"
            )
        seconds = time.monotonic() - self._began
        state = {
            "learner": learner.state(),
            "settings": flatten(learner.settings),
            "seconds": seconds,
            "earlier_runs": self._earlier_runs,
        }
        save_checkpoint(self._folder.checkpoint, "policy", state)
        runs = {"runs": [*self._earlier_runs, self._facts(seconds)]}
        robot = learner.environment.robot
        try:
            bundle = export_bundle(learner.average, learner.settings, robot, runs)
            write_atomically(self._folder.output, bundle)
            stage = _KEPT_BUNDLES * learner.steps // learner.settings.steps
            if stage > self._kept_stage:
                write_atomically(self._folder.kept_bundle(learner.steps), bundle)
                self._kept_stage = stage
        except Exception as error:  # hours of training must survive any exporter
            _log.warning(
                "The bundle was not exported: %s. "
                "The checkpoint is safe, and --resume exports it.",
                error,
            )
            return False
        progress.exported()
        return True

    def _facts(self, seconds: float) -> dict[str, Any]:
        hardware = self._hardware
        return {
            "steps": self._learner.steps,
            "seconds": round(seconds),
            "hardware": hardware.name,
            "backend": hardware.backend,
            "threads": hardware.threads,
            "processes": hardware.world_size,
            "teacher": self._teacher,
        }


def _require_same_network(settings: TrainParameters, saved: Mapping[str, Any]) -> None:
    earlier = {**flatten(TrainParameters()), **saved}
    for name, value in flatten(settings).items():
        is_bound = name.startswith((*BOUND_TO_WEIGHTS, "task", "ppo.optimiser"))
        if is_bound and earlier[name] != value:
            raise InputError(
                f"{name} was {earlier[name]} in this run and cannot change; "
                "train without --resume"
            )
