"""An ONNX model that describes itself, as policy bundles and estimator files do.

The metadata entry ``legbridge`` is a JSON object with ``kind``, ``format_version``,
``description`` and ``samples``. Each sample has ``inputs`` and ``outputs`` by name, and
is verified when the model is loaded.
"""

from __future__ import annotations

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Mapping, NamedTuple, Sequence, TypeVar

import numpy as np

from legbridge.errors import InputError, LegbridgeError
from legbridge.policy import onnx_runtime
from legbridge.policy.trilu import with_float_trilu

if TYPE_CHECKING:
    import onnxruntime

METADATA_KEY = "legbridge"
SAMPLE_TOLERANCE = 1e-3
"""It is far above the differences between processors, and far below any damage."""

T = TypeVar("T")
# What our exporters write, and the newest that the robot's onnxruntime reads.
OPSET = 17
IR_VERSION = 8
_ROBOT_OPSET = 21
_ROBOT_IR_VERSION = 10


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


def load_model(path: str | Path, build: Callable[[bytes], T]) -> T:
    """`build` applied to the file's bytes, with the file's name in any error."""
    cause = onnx_runtime.abort_cause()
    if cause:
        raise LegbridgeError(f"{cause}; {onnx_runtime.REMEDY}")
    try:
        return build(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}); give the path of an .onnx file"
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def describe_model(
    graph: Any,
    kind: str,
    format_version: int,
    description: Mapping[str, Any],
    sample_inputs: Sequence[Mapping[str, np.ndarray]],
) -> bytes:
    """The bytes of a file that holds `graph`, an ``onnx.ModelProto``.

    With it go its description, and its outputs for `sample_inputs`.
    """
    _fit_versions_to_robot(graph, kind)
    session = open_session(graph.SerializeToString())
    names = [output.name for output in session.get_outputs()]
    samples = []
    for inputs in sample_inputs:
        feed = {name: np.asarray(values, np.float32) for name, values in inputs.items()}
        outputs = dict(zip(names, session.run(names, feed)))
        if not all(np.isfinite(values).all() for values in outputs.values()):
            raise InputError(
                f"the {kind} gives non-finite output for ordinary input; its "
                "training diverged"
            )
        samples.append({"inputs": _listed(feed), "outputs": _listed(outputs)})
    metadata = {
        "kind": kind,
        "format_version": format_version,
        "description": description,
        "samples": samples,
    }
    del graph.metadata_props[:]
    graph.metadata_props.add(key=METADATA_KEY, value=json.dumps(metadata))
    return bytes(graph.SerializeToString())


def _fit_versions_to_robot(graph: Any, kind: str) -> None:
    # Later IR versions add only data types that need a later opset, and annotations.
    graph.ir_version = min(graph.ir_version, _ROBOT_IR_VERSION)
    for opset in graph.opset_import:
        if opset.domain in ("", "ai.onnx") and opset.version > _ROBOT_OPSET:
            raise InputError(
                f"the {kind} needs opset {opset.version}, and the robot's onnxruntime "
                f"{onnx_runtime.ROBOT_VERSION} reads up to {_ROBOT_OPSET}; "
                "export it with a lower one"
            )


def _listed(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {name: values.tolist() for name, values in arrays.items()}
