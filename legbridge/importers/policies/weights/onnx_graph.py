"""Give an ONNX model the inputs, outputs and versions of a bundle."""

from __future__ import annotations

import copy
import math
import re
from typing import Any, Mapping, Sequence

import numpy as np
import onnx
import onnx.inliner
from onnx import helper, numpy_helper

from legbridge.errors import InputError
from legbridge.files import MEGABYTE
from legbridge.importers.policies.inputs import Port
from legbridge.importers.policies.weights import roles
from legbridge.importers.policies.weights.actor import (
    SAMPLING_NOTE,
    ActorRequest,
    ImportedActor,
    columns,
    observations,
)
from legbridge.importers.policies.weights.graphs import (
    GraphBuilder,
    needed_for,
    opset_of,
    within,
)
from legbridge.policy.network import ACTION, NEXT, OBSERVATION
from legbridge.policy.onnx_model import METADATA_KEY, open_session

_NEWEST_OPSET = 20  # that the robot's onnxruntime, 1.18, runs
# These are not repeatable, or not bounded in time.
_UNFIT = re.compile("RandomUniform.*|Bernoulli|Multinomial|Loop")
_FLOATS = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
}
_FLAGS = {
    "tensor(bool)": np.bool_,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}
_PREFIX = "source/"
_MEAN = "mean of a sample"


def convert(source: onnx.ModelProto, request: ActorRequest) -> ImportedActor:
    model = _deterministic(source)
    runner = _Runner(model)
    start = dict(runner.feed)
    if any(entry.key == METADATA_KEY for entry in source.metadata_props):
        _require_standard(model)
        return ImportedActor(model, [Port(OBSERVATION, start[OBSERVATION].shape)])

    results = runner.probe()
    states = roles.pair_states(start, results, runner.output_names, request)
    others = {name: one for name, one in results.items() if name not in states.values()}
    result = roles.choose_result(others, runner.output_names, request)
    needed = needed_for([result, *states.values()], model.graph.node)[1]
    data = [name for name in start if name not in states]
    unused = [name for name in data if name not in {*needed, *request.fed_inputs}]
    ports = [
        Port(name, start[name].shape, roles.is_flag(name, start[name]))
        for name in data
        if name not in unused
    ]
    if not ports:
        raise InputError("its action depends on none of its inputs; export it again")

    def original(observation: np.ndarray) -> np.ndarray:
        for name, place in columns(ports).items():
            runner.give(name, observation[0, place])
        results = runner.run()
        for name, output in states.items():
            runner.give(name, results[output])
        return results[result]

    size = results[result].size
    graph = _adapted(model, start, ports, states, result, size)
    _require_standard(graph)
    notes = [
        f"its input {name!r:.60} reaches no output that the robot uses, and is dropped"
        for name in unused
    ]
    if any(node.doc_string == _MEAN for node in graph.graph.node):
        notes.append(SAMPLING_NOTE)
    return ImportedActor(graph, ports, original, notes, size)


class _Runner:
    """The model in onnxruntime, with a value for each of its inputs."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._session = open_session(model.SerializeToString())
        self.output_names = [value.name for value in model.graph.output]
        self.feed = {port.name: _zeros(port) for port in self._session.get_inputs()}
        if not self.feed:
            raise InputError("it has no inputs; export the policy itself")

    def give(self, name: str, values: np.ndarray) -> None:
        old = self.feed[name]
        self.feed[name] = values.reshape(old.shape).astype(old.dtype)

    def run(self) -> dict[str, np.ndarray]:
        names = list(dict.fromkeys(self.output_names))
        try:
            results = self._session.run(names, self.feed)
        except Exception as error:  # onnxruntime's errors share no narrower base
            reason = str(error).splitlines()[0]
            raise InputError(
                f"it does not run ({reason:.200}); export it with fixed sizes"
            ) from None
        return {name: np.asarray(value) for name, value in zip(names, results)}

    def probe(self) -> dict[str, np.ndarray]:
        """Its results for random inputs. The feed stays as it was."""
        start = dict(self.feed)
        for name, zeros in start.items():
            self.give(name, observations([Port(name, zeros.shape)], 1))
        results = self.run()
        self.feed = start
        return results


def _zeros(port: Any) -> np.ndarray:
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    if not 0 < math.prod(shape) <= MEGABYTE:
        raise InputError(
            f"its input {port.name!r} has the shape {port.shape}, which no walking "
            "policy has; export the policy alone"
        )
    types = {**_FLOATS, **_FLAGS} if math.prod(shape) == 1 else _FLOATS
    if port.type not in types:
        raise InputError(
            f"its input {port.name!r} is a {port.type}; export it with floating-point "
            "inputs"
        )
    return np.zeros(shape, types[port.type])


def _deterministic(source: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which each normal distribution gives its mean."""
    model = copy.deepcopy(source)
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    for graph in list(within(model, onnx.GraphProto)):
        for index in reversed(range(len(graph.node))):
            node = graph.node[index]
            if _UNFIT.fullmatch(node.op_type):
                raise InputError(
                    f"it has a {node.op_type} operator; export the deterministic "
                    "policy for a single step"
                )
            if node.op_type.startswith("RandomNormal"):
                nodes = _mean_nodes(node)
                del graph.node[index]
                for new in reversed(nodes):
                    graph.node.insert(index, new)
    return model


def _mean_nodes(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    options = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    dtype = helper.tensor_dtype_to_np_dtype(
        options.get("dtype", onnx.TensorProto.FLOAT)
    )
    mean = numpy_helper.from_array(np.array([options.get("mean", 0.0)], dtype))
    shape = f"{node.output[0]}/shape"
    if node.input:
        shape_node = helper.make_node("Shape", node.input, [shape])
    else:
        sizes = numpy_helper.from_array(np.array(options.get("shape", ()), np.int64))
        shape_node = helper.make_node("Constant", [], [shape], value=sizes)
    fill = helper.make_node(
        "ConstantOfShape", [shape], node.output, value=mean, doc_string=_MEAN
    )
    return [shape_node, fill]


def _adapted(
    model: onnx.ModelProto,
    start: Mapping[str, np.ndarray],
    ports: Sequence[Port],
    states: Mapping[str, str],
    result: str,
    size: int,
) -> onnx.ModelProto:
    """The graph between adapters that give its ends our names, shapes and type."""
    builder = GraphBuilder("adapter")
    inputs = {OBSERVATION: (1, sum(port.size for port in ports))}
    outputs = {ACTION: (1, size)}
    for name, place in columns(ports).items():
        values = builder.take(OBSERVATION, place) if len(ports) > 1 else OBSERVATION
        builder.adapt(values, _PREFIX + name, start[name].shape, start[name].dtype)
    ours = {name: f"state_{index}" for index, name in enumerate(states)}
    for name, state in ours.items():
        inputs[state] = outputs[NEXT + state] = start[name].shape
        builder.adapt(state, _PREFIX + name, start[name].shape, start[name].dtype)
    builder.embed(model.graph, _PREFIX)
    builder.adapt(_PREFIX + result, ACTION, outputs[ACTION])
    for name, state in ours.items():
        builder.adapt(_PREFIX + states[name], NEXT + state, start[name].shape)

    # Later opsets mostly add data types. If that is not all, a check will show it.
    opset = opset_of(model)
    graph = builder.model(inputs, outputs, min(opset, _NEWEST_OPSET))
    if opset > _NEWEST_OPSET:
        _require_valid(graph, opset)
    return graph


def _require_standard(model: onnx.ModelProto) -> None:
    for node in within(model, onnx.NodeProto):
        if node.domain not in ("", "ai.onnx"):
            raise InputError(
                f"it uses {node.domain}.{node.op_type}, which the robot may lack; "
                "export standard ONNX"
            )


def _require_valid(model: onnx.ModelProto, opset: int) -> None:
    errors = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)
    try:
        onnx.checker.check_model(model, full_check=True)
    except errors as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"it needs opset {opset}, too new for onnxruntime 1.18 ({reason:.120}); "
            f"export it with opset {_NEWEST_OPSET} or lower"
        ) from None
