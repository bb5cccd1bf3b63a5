"""The weights of a policy, of whichever kind."""

from __future__ import annotations

import dataclasses
import hashlib
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from legbridge.errors import InputError, blame
from legbridge.importers.policies.leapp.export import Export
from legbridge.importers.policies.leapp.manifest import is_manifest
from legbridge.importers.policies.untrusted import (
    LARGEST_WEIGHTS,
    read_untrusted,
    read_yaml,
)
from legbridge.importers.policies.weights import archives, onnx_file, onnx_graph
from legbridge.importers.policies.weights.actor import (
    ActorRequest,
    ImportedActor,
    verify,
)
from legbridge.importers.policies.weights.chain import chain
from legbridge.policy.onnx_model import METADATA_KEY

ONNX = "ONNX"
TORCHSCRIPT = "TorchScript"
CHECKPOINT = "checkpoint"
STABLE_BASELINES = "Stable-Baselines3 checkpoint"
BRAX = "Brax checkpoint"
LEAPP = "LEAPP"
MALFORMED = (
    *(LookupError, TypeError, ValueError, AttributeError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, EOFError),
)


class Weights:
    """Reading them takes no torch, and runs nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata: dict[str, str] = {}
        self.encoder: Weights | None = None
        self.normaliser: Path | None = None
        self.leapp: Export | None = None
        with reading(path):
            is_folder = archives.is_orbax(path)
            self._files = archives.folder_files(path) if is_folder else [path]
            self.content = b"".join(
                read_untrusted(file, LARGEST_WEIGHTS)
                for file in self._files
                if not is_folder or file.stat().st_size
            )
            self.kind = BRAX if is_folder else _kind(self.content, path)
            if self.kind == ONNX:
                self.onnx, external = onnx_file.load(self.content, path.parent)
                self._files += external
                entries = self.onnx.metadata_props
                self.metadata = {entry.key: entry.value for entry in entries}
            if self.kind == LEAPP:
                self.leapp = Export(read_yaml(path), path.parent)
                self._files += self.leapp.manifest.files
                self.content += self.leapp.manifest.content

    @property
    def is_bundle(self) -> bool:
        return METADATA_KEY in self.metadata

    @property
    def is_export(self) -> bool:
        return self.kind in (ONNX, TORCHSCRIPT, LEAPP)

    @property
    def files(self) -> list[Path]:
        """All that the network is made from."""
        files = [*self._files, *(self.encoder.files if self.encoder else ())]
        return [*files, self.normaliser] if self.normaliser else files

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def convert(self, request: ActorRequest) -> ImportedActor:
        """The graph of a bundle, verified against the original."""
        if self.encoder is None:
            actor = self._converted(request)
        else:
            actor = self._chained(self.encoder, request)
        with blame(self.path):
            verify(actor)
        return actor

    def _chained(self, encoder: Weights, request: ActorRequest) -> ImportedActor:
        if not encoder.is_export:
            raise InputError(
                f"{encoder.path}: an encoder must be ONNX or TorchScript; export it"
            )
        first = encoder._converted(
            dataclasses.replace(request, settings={}, is_encoder=True)
        )
        sizes = [*request.sizes, first.result_size]
        body = self._converted(dataclasses.replace(request, sizes=sizes))
        with blame(self.path):
            return chain(first, body, request.settings.get("latent"))

    def _converted(self, request: ActorRequest) -> ImportedActor:
        with reading(self.path):
            return self._read_network(request)

    def _read_network(self, request: ActorRequest) -> ImportedActor:
        # A reader is imported only when it is used, since most need a large package.
        if self.kind == ONNX:
            return onnx_graph.convert(self.onnx, request)
        if self.leapp:
            return self.leapp.actor()
        if self.kind == TORCHSCRIPT:
            from legbridge.importers.policies.weights import torchscript

            return torchscript.convert(self.content, request)
        if self.kind == BRAX:
            from legbridge.importers.policies.weights import brax

            return brax.convert(self.path, request.settings)
        if self.kind == STABLE_BASELINES:
            from legbridge.importers.policies.weights import stable_baselines

            return stable_baselines.convert(self.content, self.normaliser)
        from legbridge.importers.policies.weights import checkpoints

        trainer, actor = checkpoints.convert(self.content, request)
        self.kind = f"{trainer} {CHECKPOINT}"
        return actor


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any error, and take a reader's own failure for damage."""
    with blame(path):
        try:
            yield
        except InputError:
            raise
        except MALFORMED as error:
            raise InputError(
                f"damaged, or not as its trainer writes it ({error!r:.160}); copy it "
                "again, or export ONNX from its trainer"
            ) from None


def _kind(content: bytes, path: Path) -> str:
    if path.suffix.lower() in (".yaml", ".yml"):
        if is_manifest(read_yaml(path)):
            return LEAPP
        raise InputError(
            "a configuration, not weights; give the weights as SOURCE and this file as "
            "--config"
        )
    if content.startswith(b"\x80"):  # a bare pickle, as torch wrote before 1.6
        return CHECKPOINT
    if not content.startswith(b"PK"):
        return ONNX
    names = archives.members(content)
    if "policy.pth" in names and "data" in names:
        return STABLE_BASELINES
    if not any(name.endswith("/data.pkl") for name in names):
        raise InputError(
            "an archive, but not one of PyTorch's; unpack it, or export the policy to "
            "ONNX"
        )
    is_script = any(name.endswith("/constants.pkl") for name in names)
    return TORCHSCRIPT if is_script else CHECKPOINT
