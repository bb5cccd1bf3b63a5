"""An ONNX model that describes itself, as policy bundles and estimator files do.

The metadata entry ``legbridge`` is a JSON object with ``kind``, ``format_version``,
``description`` and ``samples``. Each sample has ``inputs`` and ``outputs`` by name, and
is verified when the model is loaded.
"""

from __future__ import annotations

import hashlib
import json
from functools import partial
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple

import numpy as np

from legbridge.errors import InputError
from legbridge.inference.trilu import with_float_trilu

if TYPE_CHECKING:
    import onnxruntime

METADATA_KEY = "legbridge"
SAMPLE_TOLERANCE = 1e-3
"""It is far above the differences between processors, and far below any damage."""


class OpenedModel(NamedTuple):
    """A session that the caller has opened, and the hash of the file it stands for."""

    session: onnxruntime.InferenceSession
    sha256: str


def session_options(tiny: bool = True) -> onnxruntime.SessionOptions:
    """One thread, since idle workers spin. `tiny`: the graph is for one robot."""
    import onnxruntime  # here, so that the watchdog and the launch files do without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Without each of these, a graph of many tiny tensors is a tenth faster.
    options.enable_mem_reuse = not tiny
    options.enable_cpu_mem_arena = not tiny
    return options


def open_session(content: bytes, tiny: bool = True) -> onnxruntime.InferenceSession:
    """A session with `session_options`. Raises `InputError` for an unusable model."""
    import onnxruntime

    open_model = partial(
        onnxruntime.InferenceSession,
        sess_options=session_options(tiny),
        providers=["CPUExecutionProvider"],
    )
    try:
        try:
            return open_model(content)
        except Exception as error:
            if "implementation for Trilu" not in str(error):
                raise
            return open_model(with_float_trilu(content))
    except Exception as error:  # onnxruntime's errors share no narrower base
        reason = str(error).strip().splitlines()[0].rpartition(" : ")[2]
        raise InputError(
            f"not a readable ONNX model ({reason}); copy or export it again"
        ) from None


class Model:
    """A verified model of one `kind`, of a format no later than `newest_version`."""

    def __init__(
        self, content: bytes | OpenedModel, kind: str, newest_version: int
    ) -> None:
        if not isinstance(content, OpenedModel):
            sha256 = hashlib.sha256(content).hexdigest()
            content = OpenedModel(open_session(content), sha256)
        self.session = content.session
        self.sha256 = content.sha256
        text = self.session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            command = "import" if kind == "policy" else f"train {kind}"
            raise InputError(
                f"an ONNX model without legbridge's metadata; make a {kind} file with "
                f"`legbridge {command}`"
            )
        try:
            metadata = json.loads(text)
            self.format_version = int(metadata["format_version"])
            self._require(metadata["kind"], kind, newest_version)
            self.description: dict[str, Any] = dict(metadata["description"])
            self._verify(metadata["samples"])
        except InputError:
            raise
        except Exception as error:  # bad JSON, or samples that onnxruntime refuses
            raise InputError(
                f"its metadata is damaged ({error!r:.120}); copy or export it again"
            ) from None

    def _require(self, found: str, kind: str, newest_version: int) -> None:
        if found != kind:
            raise InputError(
                f"its kind is {found!r}, but {kind!r} is needed here; give the "
                f"{kind}'s file"
            )
        if self.format_version > newest_version:
            raise InputError(
                f"format_version is {self.format_version}, and this release reads up "
                f"to {newest_version}; upgrade legbridge"
            )

    def _verify(self, samples: list[dict[str, dict[str, Any]]]) -> None:
        if not samples:
            raise InputError("its metadata has no samples to verify; export it again")
        for sample in samples:
            feed = {
                name: np.array(values, np.float32)
                for name, values in sample["inputs"].items()
            }
            results = self.session.run(list(sample["outputs"]), feed)
            for result, (name, expected) in zip(results, sample["outputs"].items()):
                if not np.allclose(
                    result, expected, rtol=SAMPLE_TOLERANCE, atol=SAMPLE_TOLERANCE
                ):
                    raise InputError(
                        f"output {name!r} differs from the stored sample: damaged "
                        "weights; copy it again"
                    )


class BoundGraph:
    """A graph that reads and writes the same float32 arrays at each run.

    That saves a tenth of a small graph's cost.
    """

    def __init__(
        self,
        session: Any,
        inputs: Mapping[str, np.ndarray],
        outputs: Mapping[str, np.ndarray],
    ) -> None:
        self._arrays = (inputs, outputs)  # onnxruntime keeps only their addresses
        binding = session.io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, *_location(array))
        for name, array in outputs.items():
            binding.bind_output(name, *_location(array))
        self.run = partial(session.run_with_iobinding, binding)


def _location(array: np.ndarray) -> tuple[Any, ...]:
    return "cpu", 0, np.float32, array.shape, array.ctypes.data
