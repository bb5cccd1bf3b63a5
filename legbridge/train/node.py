"""The trainer node runs ``legbridge train`` in a child process, and reports on it."""

from __future__ import annotations

import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Mapping

from legbridge import topics
from legbridge.drivers.wire.standard import encode_string
from legbridge.events import Level, Status
from legbridge.parameters import flatten
from legbridge.ros.configured import ConfiguredNode
from legbridge.ros.launching.plan import BAD_INPUT
from legbridge.ros.launching.processes import start_module, stop_node
from legbridge.ros.node import diagnostics_publisher
from legbridge.train.parameters import TrainParameters
from legbridge.train.run_folder import RunFolder, write_settings
from legbridge.train.settings import load_settings


class Trainer(ConfiguredNode[TrainParameters]):
    """Train in a supervised process, by services, and announce each new bundle."""

    NAME = "trainer"
    KIND = TrainParameters
    CONFIG = "config/train.yaml"

    def gather(self, given: Mapping[str, Any]) -> TrainParameters:
        return load_settings(given.get("node.preset") or None, overrides=given)

    def start(self) -> None:
        self._folder = RunFolder(self.settings.node.output)
        self._scratch = tempfile.TemporaryDirectory(prefix="legbridge-")
        self._child: subprocess.Popen | None = None
        self._resume = self.settings.node.resume
        self._stopping = False
        self._restarts = 0
        self._announced = 0
        self._progress: dict[str, float] = {}
        self._level = Level.OK
        self._state = "idle"
        self._announce = self.publisher(topics.BUNDLE)
        self._report = diagnostics_publisher(self)
        self.serve("~/start", self._begin)
        self.serve("~/stop", self._stop)
        self.serve("~/export", self._export)
        self.every(0.5, self._supervise)
        if self.settings.node.autostart:
            self._begin()

    def _begin(self) -> tuple[bool, str]:
        if self._child:
            return False, f"the trainer is {self._state} already"
        self._restarts = 0
        self._launch()
        return True, f"training into {self._folder.output}"

    def _launch(self) -> None:
        params = Path(self._scratch.name) / "train.yaml"
        write_settings(params, flatten(self.settings))
        arguments = [
            "train",
            self.settings.node.model,
            "-o",
            str(self._folder.output),
            "--params",
            str(params),
        ]
        if self._resume:
            arguments.append("--resume")
        self._child = start_module("legbridge", arguments, {})
        self._stopping = False
        self._announced = 0
        self._progress = {}
        self._enter(Level.OK, "starting")

    def _stop(self) -> tuple[bool, str]:
        if not self._child:
            return False, "no training is running"
        self._stopping = True
        self._child.terminate()
        self._enter(Level.OK, "stopping")
        return True, "stopping at a checkpoint; start continues from there"

    def _export(self) -> tuple[bool, str]:
        # Until it reports progress, the child would die of the signal.
        is_policy = self.settings.node.model == "policy"
        if not self._child or self._state != "training" or not is_policy:
            need = "export needs a policy in training"
            return False, f"{need}, and the trainer is {self._state}"
        self._child.send_signal(signal.SIGUSR1)
        return True, f"exporting to {self._folder.output} after this iteration"

    def _supervise(self) -> None:
        if self._child:
            # This comes before the progress, so that the last export is not missed.
            code = self._child.poll()
            self._follow(self._child.pid)
            if code is not None:
                self._child = None
                self._ended(code)
        values = {name: f"{value:.10g}" for name, value in self._progress.items()}
        values["restarts"] = str(self._restarts)
        self._report([Status("training", self._level, self._state, values)])

    def _follow(self, pid: int) -> None:
        progress = self._folder.read_progress()
        if progress.get("pid") != pid:
            return
        self._progress = progress
        self._resume = True  # the folder now belongs to this run
        if self._state == "starting":
            self._enter(Level.OK, "training")
        has_exported = progress.get("exports", 0) > self._announced
        if has_exported and self.settings.node.model == "policy":
            self._announced = progress["exports"]
            self._announce(encode_string(str(self._folder.output)))

    def _ended(self, code: int) -> None:
        if self._stopping or code == 0:
            self._enter(Level.OK, "stopped" if self._stopping else "finished")
        elif code != BAD_INPUT and self._restarts < self.settings.node.restarts:
            self._restarts += 1
            self.get_logger().warning(
                f"training ended with status {code}; starting again from its checkpoint"
            )
            self._launch()
        else:
            self._enter(
                Level.ERROR, f"failed with status {code}; the reason is in the log"
            )

    def _enter(self, level: Level, state: str) -> None:
        self._level = level
        self._state = state
        self.get_logger().info(state)

    def close(self) -> None:
        if self._child:
            stop_node(self._child)
        self._scratch.cleanup()


main = Trainer.main

if __name__ == "__main__":
    sys.exit(main())
