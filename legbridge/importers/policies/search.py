"""Find a policy's weights in a folder, as each trainer lays them out."""

from __future__ import annotations

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.leapp.manifest import files_named_by
from legbridge.importers.policies.source import STABLE_BASELINES, Weights
from legbridge.importers.policies.weights.archives import is_orbax

_SUFFIXES = (".onnx", ".pt", ".pth", ".jit", ".zip")
_SUBFOLDERS = ("exported", "exported/policies", "checkpoints", "nn")
_DEEPEST = 5  # folders below the source
_MOST_FOLDERS = 500
_MOST_MANIFESTS = 2000  # files that are looked into
_RSL_RL = re.compile(r"model_(\d+)\.pt")
# As skrl, Stable-Baselines3, rl_games and Brax name the checkpoints of a series.
_NUMBERED = re.compile(
    r"(?:agent|model)_(\d+)\.pt|.*_(\d+)_steps\.zip|last_.*_ep_(\d+).*\.pth|(\d+)"
)
_BODY = "body"
_ADAPTATION = "adaptation_module"


def files_in(folders: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    return [
        path
        for path in _entries(folders)
        if path.suffix.lower() in suffixes and not path.is_dir()
    ]


def above(folder: Path) -> Path:
    return folder.parent if folder.name not in ("", "..") else folder.resolve().parent


def run_folder(weights: Path) -> Path:
    """The folder of the run that wrote `weights`."""
    folder = weights.parent
    if weights.suffix == ".yaml" and (above(folder) / "params").is_dir():
        return above(folder)  # Isaac Lab puts LEAPP's folder into the run's
    for name in ("policies", "exported", "checkpoints", "nn"):
        if folder.resolve().name == name:
            parent = above(folder)
            is_run = name != "policies" or parent.resolve().name == "exported"
            folder = parent if is_run else folder
    return folder


def candidates(source: Path) -> list[Path]:
    """The weights of the one run in `source`, or `source` itself."""
    if not source.is_dir() or is_orbax(source):
        manifests = _manifests([source.parent]).items()
        return [path for path, named in manifests if source in named][:1] or [source]
    found = _weights_in([source, *(source / name for name in _SUBFOLDERS)])
    if found:
        return found
    found = _weights_in(itertools.islice(_folders_below(source), _MOST_FOLDERS))
    if not found:
        raise InputError(
            f"{source}: no {', '.join(_SUFFIXES)} file or Orbax checkpoint is in it; "
            "give the weights' path"
        )
    runs = list(dict.fromkeys(map(run_folder, found)))
    if len(runs) > 1:
        raise _several(source, "runs", runs)
    return found


def choose_weights(
    source: Path, paths: Sequence[Path], names: Iterable[str]
) -> Weights:
    """The file that a configuration `names`, else the export, else a checkpoint."""
    if not source.is_dir() or is_orbax(source):
        return Weights(paths[0])
    wanted = {Path(name).name for name in names}
    paths = [path for path in paths if path.name in wanted] or paths
    bodies = [path for path in paths if not path.name.startswith(_ADAPTATION)]
    if not bodies:
        raise InputError(
            f"{source}: it holds {paths[0].name}, but not the network that takes its "
            f"result; add {paths[0].name.replace(_ADAPTATION, _BODY)}"
        )
    latest = [path for path in bodies if path.stem == f"{_BODY}_latest"]
    series = [path for path in bodies if _NUMBERED.fullmatch(path.name)]
    kinds = {path: _kind(path) for path in latest or bodies if path not in series}
    exports = [path for path, kind in kinds.items() if kind == "export"]
    if len({path.stem for path in exports}) == 1:
        # They are the same policy, and ONNX needs no torch.
        return Weights(min(exports, key=lambda path: path.suffix != ".onnx"))
    if exports:
        raise _several(source, "networks", exports)
    others = [path for path, kind in kinds.items() if kind == "checkpoint"]
    last = last_checkpoint(series)
    if last and (not others or _RSL_RL.fullmatch(last.name)):
        return Weights(last)
    if len(others or bodies) == 1:
        return Weights((others or bodies)[0])
    raise _several(source, "networks", others or bodies)


def last_checkpoint(paths: Iterable[Path]) -> Path | None:
    matches = {path: _NUMBERED.fullmatch(path.name) for path in paths}
    steps = {
        path: int(match[match.lastindex or 0])
        for path, match in matches.items()
        if match
    }
    return max(steps, key=steps.__getitem__) if steps else None


def checkpoint_beside(export: Path) -> Path | None:
    """The last checkpoint of the run that wrote `export`."""
    run = run_folder(export)
    paths = files_in([run, run / "checkpoints", run / "nn"], (".pt", ".pth"))
    return last_checkpoint(path for path in paths if path.name != export.name)


def add_companions(
    weights: Weights, encoder: Path | None, normaliser: Path | None
) -> None:
    """Give `weights` its encoder and normaliser: those stated, or those beside it."""
    path = weights.path
    if encoder is None and path.name.startswith(_BODY):
        sibling = path.with_name(path.name.replace(_BODY, _ADAPTATION, 1))
        encoder = sibling if sibling.is_file() else None
    weights.encoder = Weights(encoder) if encoder else None
    if weights.kind == STABLE_BASELINES:
        weights.normaliser = normaliser or _vec_normalize(path)
    elif normaliser:
        raise InputError(
            f"{path} is no checkpoint of Stable-Baselines3; leave out --normaliser"
        )


def is_vec_normalize(path: Path) -> bool:
    return "normalize" in path.name.lower()


def _vec_normalize(model: Path) -> Path | None:
    pickles = files_in([model.parent, model.parent / model.stem], (".pkl",))
    found = [path for path in pickles if is_vec_normalize(path)]
    steps = re.findall(r"\d+", model.stem)
    matching = [path for path in found if re.findall(r"\d+", path.stem) == steps]
    if len(matching or found) > 1:
        names = ", ".join(path.name for path in (matching or found)[:8])
        raise InputError(
            f"{model}: several VecNormalize files lie beside it ({names}); choose one "
            "with --normaliser"
        )
    return next(iter(matching or found), None)


def _entries(folders: Iterable[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for folder in folders:
        with suppress(OSError):  # it is absent, or closed to us
            for path in sorted(folder.iterdir()):
                if not path.name.startswith("."):
                    found.setdefault(folder.resolve() / path.name, path)
    return list(found.values())


def _manifests(folders: Iterable[Path]) -> dict[Path, list[Path]]:
    """LEAPP's, each with its networks. They are of no use without it."""
    paths = files_in(folders, (".yaml",))[:_MOST_MANIFESTS]
    return {path: named for path in paths if (named := files_named_by(path))}


def _weights_in(folders: Iterable[Path]) -> list[Path]:
    folders = list(folders)
    manifests = _manifests(folders)
    found = list(manifests)
    for path in _entries(folders):
        with suppress(OSError):
            if is_orbax(path) if path.is_dir() else path.suffix.lower() in _SUFFIXES:
                found.append(path)
    parts = {path for named in manifests.values() for path in named}
    return [path for path in found if path not in parts]


def _folders_below(source: Path) -> Iterable[Path]:
    for name, children, _ in os.walk(source):
        folder = Path(name)
        is_deepest = len(folder.relative_to(source).parts) >= _DEEPEST
        visible = sorted(child for child in children if not child.startswith("."))
        children[:] = [] if is_deepest else visible
        yield folder


def _kind(path: Path) -> str:
    try:
        weights = Weights(path)
    except InputError:
        # A damaged export counts, so that it is reported. Any archive may lie around.
        return "other" if path.suffix.lower() == ".zip" else "export"
    if weights.is_bundle:
        return "other"
    return "export" if weights.is_export else "checkpoint"


def _several(source: Path, what: str, paths: Sequence[Path]) -> InputError:
    listed = ", ".join(os.path.relpath(path, source) for path in paths[:8])
    return InputError(
        f"{source}: it holds several {what} ({listed}); give the path of the one to "
        "import"
    )
