"""The folder beside a run's output, with its checkpoint, settings and logs."""

from __future__ import annotations

import itertools
import json
import logging
import platform
from importlib import metadata
from pathlib import Path
from typing import Any, Mapping

from legbridge import yaml_files
from legbridge.errors import InputError
from legbridge.files import version, write_atomically
from legbridge.parameter_files import FORMAT_VERSION

_log = logging.getLogger(__name__)
_PACKAGES = (
    "numpy",
    "torch",
    "rsl-rl-lib",
    "mujoco",
    "mujoco-warp",
    "warp-lang",
    "onnx",
    "onnxruntime",
)


def write_settings(path: Path, settings: Mapping[str, Any]) -> None:
    """Save settings, by dotted name, as the trainer's parameter file."""
    values = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in settings.items()
    }
    document = {
        "trainer": {"ros__parameters": {"format_version": FORMAT_VERSION, **values}}
    }
    write_atomically(path, yaml_files.dump(document))


class RunFolder:
    """For ``walk.onnx`` it is ``walk.run``."""

    def __init__(self, output: str | Path) -> None:
        self.output = Path(output).expanduser().absolute()
        if self.output.is_dir() or self.output.suffix == ".run":
            raise InputError(
                f"{output}: the output must be a file, such as policy.onnx"
            )
        self.path = self.output.with_suffix(".run")
        self.checkpoint = self.path / "checkpoint.pt"
        self.settings = self.path / "settings.yaml"
        self._progress = self.path / "progress.json"

    def kept_bundle(self, steps: int) -> Path:
        return self.path / "bundles" / f"{steps:010d}.onnx"

    def set_aside(self) -> None:
        """Rename an earlier run's folder, so that a forgotten --resume loses none."""
        if self.checkpoint.exists():
            names = (
                self.path.with_name(f"{self.path.name}.{i}") for i in itertools.count(1)
            )
            moved = self.path.rename(next(name for name in names if not name.exists()))
            _log.warning(
                "The earlier run is now in %s. To continue a run, give --resume.", moved
            )

    def write_snapshot(self, settings: Mapping[str, Any], hardware: str) -> None:
        """Save the settings as a file that ``--params`` takes, and the versions."""
        write_settings(self.settings, settings)
        installed = {
            (package.name or "").lower().replace("_", "-"): package
            for package in metadata.distributions()
        }
        versions = {
            name: installed[name].version for name in _PACKAGES if name in installed
        }
        facts = {
            "legbridge": version(),
            "python": platform.python_version(),
            "hardware": hardware,
            **versions,
        }
        write_atomically(self.path / "versions.yaml", yaml_files.dump(facts))

    def write_progress(self, progress: Mapping[str, Any]) -> None:
        write_atomically(self._progress, json.dumps(progress))

    def read_progress(self) -> dict[str, Any]:
        """What the running trainer last wrote, or nothing."""
        try:
            return dict(json.loads(self._progress.read_text(encoding="utf-8")))
        except (OSError, ValueError):
            return {}
