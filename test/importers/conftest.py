import argparse
import pickle
import shlex

import onnx
import pytest
import yaml
from networks import linear

from legbridge.cli import import_
from legbridge.cli.import_flags import read_overrides
from legbridge.importers.policies.bundle import import_policy


@pytest.fixture
def write(tmp_path):
    """Writes files given as bytes, text, ONNX models, or data for YAML or a pickle."""

    def write(files):
        for name, content in files.items():
            if isinstance(content, onnx.ModelProto):
                content = content.SerializeToString()
            elif name.endswith(".pkl") and not isinstance(content, bytes):
                content = pickle.dumps(content)
            elif not isinstance(content, (str, bytes)):
                content = yaml.dump(content, sort_keys=False)
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    return write


@pytest.fixture
def import_with(tmp_path, monkeypatch):
    """Imports as the command line does in `tmp_path`, but without the trial walk."""
    monkeypatch.chdir(tmp_path)

    def import_with(words):
        parser = argparse.ArgumentParser()
        import_.add_arguments(parser)
        arguments = parser.parse_args([*shlex.split(words), "-o", "unused"])
        overrides = read_overrides(arguments)
        return import_policy(
            arguments.source, arguments.config, arguments.preset, overrides
        )

    return import_with


@pytest.fixture
def import_folder(write, import_with):
    """Imports a folder with these files, and a network that takes `size` values."""

    def import_folder(files, flags="", size=45, metadata=None):
        network = linear(size)
        for key, value in (metadata or {}).items():
            network.metadata_props.add(key=key, value=value)
        write({"policy.onnx": network, **files})
        return import_with(f". {flags}")

    return import_folder
