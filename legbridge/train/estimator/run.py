"""An estimator's training, from its start or its checkpoint to a file.

SIGINT and SIGTERM save and stop it, and SIGUSR1 saves it.
"""

from __future__ import annotations

import logging
import math
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from legbridge.errors import InputError, LegbridgeError
from legbridge.files import write_atomically
from legbridge.parameters import flatten
from legbridge.robot import Robot
from legbridge.train.checkpoint import load_checkpoint, save_checkpoint
from legbridge.train.estimator.dataset import Dataset
from legbridge.train.estimator.file import export_network, load_network, network_from
from legbridge.train.estimator.fitting import Windows, descend, figures, losses
from legbridge.train.estimator.network import EstimatorNetwork
from legbridge.train.parameters import TrainParameters
from legbridge.train.progress import Progress, SaveTimer, asked_to_stop, caught_signals
from legbridge.train.run_folder import RunFolder
from legbridge.train.soap import Soap

_log = logging.getLogger(__name__)
_KIND = "estimator"
_SAVE_INTERVAL = 120.0  # s
_REPORT_EVERY = 10  # updates
_SHOWN = ("planar_error", "within_two_std")
_FINE_TUNING_RATE = 0.2  # times the learning rate
# Feet that disagree by some amount may as well all be wrong by that much. For normal
# errors, the variance is this many times the geometric mean of the squares.
_MISFIT_SHARE = 2 * math.exp(np.euler_gamma)


def train_estimator(settings: TrainParameters, folder: RunFolder, resume: bool) -> bool:
    """Simulate, and then train. Returns whether the output file was written."""
    if settings.device == "cuda":
        raise InputError(
            "device is cuda, but the estimator trains on the CPU only, since its "
            "tensors are tiny; set device=auto"
        )
    checkpoint = None
    if resume and folder.checkpoint.exists():
        checkpoint = load_checkpoint(folder.checkpoint, _KIND)
    run = _Run(settings, folder, checkpoint)
    if not checkpoint:
        folder.set_aside()
    own = {f"estimator.{name}": one for name, one in flatten(run.settings).items()}
    folder.write_snapshot({"robot": settings.robot, **own}, "cpu")
    torch.set_num_threads(1)  # the tensors are too small to share out
    cache = folder.path / "walks"
    with caught_signals() as caught:
        streams = run.simulate(cache, caught)
        if asked_to_stop(caught):
            _log.warning("Stopped before training. What was simulated is kept.")
            return False
        run.train(streams, caught)
    if run.updates >= run.settings.updates:
        shutil.rmtree(cache, ignore_errors=True)
    _log.info("Wrote %s after %d updates.", folder.output, run.updates)
    return True


class _Run:
    def __init__(
        self,
        settings: TrainParameters,
        folder: RunFolder,
        checkpoint: dict[str, Any] | None,
    ) -> None:
        self.settings = own = settings.estimator
        self._folder = folder
        self._robot = Robot.load(settings.robot) if settings.robot else None
        self.updates = checkpoint["updates"] if checkpoint else 0
        torch.manual_seed(own.seed)
        is_fine_tuning = bool(self._robot or own.start_from)
        if checkpoint:
            self._network = network_from(
                checkpoint["network"], checkpoint["elastic_joints"]
            )
            _log.info("Resuming at update %d.", self.updates)
        elif is_fine_tuning:
            self._network = load_network(own.start_from)
        else:
            self._network = EstimatorNetwork()
            self._network.misfit_share.fill_(_MISFIT_SHARE)
        self._dataset = Dataset(own, self._robot, self._network.reader)
        self._optimiser = Soap(self._network.judge.parameters(), own.learning_rate)
        if checkpoint and checkpoint["optimiser"]:
            self._optimiser.load_state_dict(checkpoint["optimiser"])
        pace = _FINE_TUNING_RATE if is_fine_tuning else 1.0
        self._optimiser.param_groups[0]["peak"] = pace * own.learning_rate
        if own.compile:
            self._network.compile_step()

    def simulate(self, cache: Path, caught: set[int]) -> list[np.ndarray]:
        streams: list[np.ndarray] = []
        for index in range(self.settings.groups):
            if not asked_to_stop(caught):
                _log.info("Simulating group %d of %d.", index + 1, self.settings.groups)
                streams += self._dataset.group(index, cache)
        return streams

    def train(self, streams: list[np.ndarray], caught: set[int]) -> None:
        seed = self.settings.seed + self.updates
        windows = Windows(streams, self.settings.lanes, self._network, seed)
        total = max(self.settings.updates, self.updates)
        timer = SaveTimer(caught, _SAVE_INTERVAL)
        with closing(Progress(self._folder, self.updates, total, _SHOWN)) as progress:
            while self.updates < total and not asked_to_stop(caught):
                estimates, targets = windows.advance()
                terms = {k: v.mean() for k, v in losses(estimates, targets).items()}
                descend(self._optimiser, sum(terms.values()), self.updates / total)
                self.updates += 1
                if self.updates % _REPORT_EVERY == 0 or self.updates == total:
                    shown = {f"loss/{name}": one.item() for name, one in terms.items()}
                    shown.update(figures(estimates, targets))
                    progress.update(self.updates, shown)
                if timer.due():
                    self._save(progress)
            self._save(progress)

    def _save(self, progress: Progress) -> None:
        weights = self._network.state_dict()
        if not all(values.isfinite().all() for values in weights.values()):
            raise LegbridgeError(
                "the estimator's weights diverged; "
                "lower estimator.learning_rate, and --resume"
            )
        state = {
            "network": weights,
            "elastic_joints": self._network.reader.elastic_joints,
            "optimiser": self._optimiser.state_dict(),
            "updates": self.updates,
        }
        save_checkpoint(self._folder.checkpoint, _KIND, state)
        # Paths say nothing about the estimator, and may say something about its author.
        paths = ("policies", "stair_policies", "start_from")
        settings = flatten(self.settings)
        policies = (*self._dataset.walkers, *self._dataset.climbers)
        provenance = {
            "settings": {
                name: settings[name] for name in settings if name not in paths
            },
            "gaits_from": [
                {"name": one.name, "sha256": one.sha256} for one in policies
            ],
            "updates": self.updates,
        }
        content = export_network(self._network, provenance, self._robot)
        write_atomically(self._folder.output, content)
        progress.exported()
