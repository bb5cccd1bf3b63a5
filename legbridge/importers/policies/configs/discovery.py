"""Find the configuration that came with a policy's weights."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.configs import native, playground
from legbridge.importers.policies.configs.formats import (
    PICKLE_SUFFIXES,
    Config,
    UnknownKindError,
)
from legbridge.importers.policies.search import (
    above,
    files_in,
    is_vec_normalize,
    run_folder,
)

_SUFFIXES = (".yaml", ".yml", *PICKLE_SUFFIXES)
_SUBFOLDERS = ("params", "config", "configs", "exported", "io_descriptors")
_GYM_CONFIGS = ("deploy_mujoco/configs", "deploy_real/configs")
_MOST_CONFIGS = 50


@dataclass
class Found:
    configs: list[Config] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    """Of files that may matter, but cannot be read."""
    ignored: list[str] = field(default_factory=list)
    """Each file that is not used, and why."""

    def ignore(self, config: Config, reason: str) -> None:
        self.configs = [other for other in self.configs if other is not config]
        self.ignored.append(f"{config.path}: {reason}")

    def load(self, path: Path) -> None:
        try:
            config = Config.load(path)
        except UnknownKindError:
            self.ignored.append(f"{path}: it is of an unknown kind")
        except InputError as error:
            if path.suffix.lower() in PICKLE_SUFFIXES:  # often a log, or other data
                self.ignored.append(str(error))
            else:
                self.errors.append(error)
        else:
            self.configs.append(config)
            if config.format is native.FORMAT and not config.has_observation:
                self.ignore(config, "it states no observation; --config applies it")


def find_configs(
    source: Path, weights: Sequence[Path], given: Sequence[Config]
) -> Found:
    """The files around `weights`, but for those that are `given`."""
    run = run_folder(weights[0])
    folders = [*(path.parent for path in weights), run]
    folders += [run / name for name in _SUBFOLDERS]
    if source.is_dir():
        folders.append(source)
    if (
        above(run).resolve().name == "pre_train"
    ):  # unitree_rl_gym's deploy/pre_train/go2
        folders += [above(above(run)) / name for name in _GYM_CONFIGS]
    seen = {path.resolve() for path in (*weights, *(one.path for one in given))}
    found = Found()
    paths = files_in(folders, _SUFFIXES)[:_MOST_CONFIGS]
    paths += [
        one for one in files_in(folders, [".json"]) if one.name == playground.NAME
    ]
    for path in paths:
        if path.resolve() not in seen and not is_vec_normalize(path):
            seen.add(path.resolve())
            found.load(path)
    for config in (*found.configs, *given):
        companion = _companion(config)
        if companion and companion.resolve() not in seen:
            seen.add(companion.resolve())
            found.load(companion)
    return found


def keep_those_for(found: Found, weights: Path) -> list[str]:
    """Leave out the files that are for other weights. Returns any warnings."""
    path = weights.absolute()
    naming = [config for config in found.configs if config.weights_name]
    ours = [
        config
        for config in naming
        if path.as_posix().endswith(f"/{config.weights_name}")
    ]
    # Such files are called after their robot or task, as is the weights' folder.
    namesakes = [config for config in naming if config.path.stem == path.parent.name]
    kept = ours or namesakes or naming
    for config in naming:
        if not any(config is other for other in kept):
            found.ignore(config, f"it is for {config.weights_name}")
    return [
        f"{config.path.name} names the weights {config.weights_name}, not {path.name}; "
        "check that both are of the same task"
        for config in ([] if ours else kept)
        if Path(str(config.weights_name)).stem != path.stem
    ]


def _companion(config: Config) -> Path | None:
    name = config.format.companion
    folder = config.path.parent
    folders = [folder] if name == "agent.yaml" else [folder, above(folder)]
    paths = [place / name for place in folders if name]
    return next((path for path in paths if path.is_file()), None)
