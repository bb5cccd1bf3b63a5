"""Read an ONNX file with its external data."""

from __future__ import annotations

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto

from legbridge.errors import InputError, blame
from legbridge.files import MEGABYTE
from legbridge.importers.policies.untrusted import (
    LARGEST_WEIGHTS,
    inside,
    read_untrusted,
)
from legbridge.importers.policies.weights.graphs import within


def load(content: bytes, folder: Path) -> tuple[onnx.ModelProto, list[Path]]:
    """The model with all its weights inside, and the files that they came from."""
    try:
        model = onnx.load_model_from_string(content)
    except (DecodeError, UnicodeDecodeError):
        model = onnx.ModelProto()
    is_whole = model.graph.node and model.opset_import
    if not is_whole or any(map(_has_broken_text, within(model, Message))):
        raise InputError(
            "truncated or damaged, or neither ONNX, TorchScript nor a checkpoint; copy "
            "or export it again"
        )
    files: dict[Path, bytes] = {}
    total = len(content)
    for tensor in within(model, TensorProto):
        if tensor.data_location != TensorProto.EXTERNAL:
            continue
        entries = {entry.key: entry.value for entry in tensor.external_data}
        with blame(f"its external data {entries.get('location')!r}"):
            path = inside(folder, entries.get("location", ""))
            if path not in files:
                files[path] = read_untrusted(path, LARGEST_WEIGHTS)
            data = _part(files[path], entries)
            total += len(data)
            if max(total, sum(map(len, files.values()))) > LARGEST_WEIGHTS:
                limit = LARGEST_WEIGHTS // MEGABYTE
                raise InputError(f"takes the model over the limit of {limit} MB")
        tensor.raw_data = data
        tensor.data_location = TensorProto.DEFAULT
        del tensor.external_data[:]
    return model, list(files)


def _has_broken_text(message: Message) -> bool:
    """Protobuf gives bytes for a name, or in a list of names, that is not UTF-8."""
    fields = message.ListFields()
    texts = (value for field, value in fields if field.type == field.TYPE_STRING)
    return any(not isinstance(part, str) for text in texts for part in text)


def _part(data: bytes, entries: dict[str, str]) -> bytes:
    try:
        start = int(entries.get("offset", 0))
        end = start + int(entries.get("length", len(data) - start))
    except ValueError:
        start = end = -1
    if not 0 <= start <= end <= len(data):
        raise InputError("truncated, or from another export; copy it again")
    return data[start:end]
