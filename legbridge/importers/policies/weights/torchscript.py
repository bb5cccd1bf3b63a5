"""Convert a TorchScript module, with any state that it keeps in its tensors."""

from __future__ import annotations

import functools
import io
import itertools
import math
from typing import Any, Iterator, Mapping, Sequence, Tuple

import numpy as np
import onnx
import torch

from legbridge.errors import InputError
from legbridge.importers.policies.inputs import Port
from legbridge.importers.policies.weights import roles
from legbridge.importers.policies.weights.actor import (
    SAMPLING_NOTE,
    ActorRequest,
    ImportedActor,
    agree,
    columns,
    observations,
)
from legbridge.importers.policies.weights.torch_export import (
    export,
    export_function,
    last_line,
    quietly,
)
from legbridge.policy.onnx_model import open_session

_LARGEST_INPUT = 4096  # that is tried without the contract asking for it
_LONGEST_HISTORY = 100  # frames
_MOST_ARGUMENTS = 3
_PROBING_STEPS = 5

Shape = Tuple[int, ...]

FAILURES = (RuntimeError, IndexError, torch.jit.Error)
_RESETS = ("reset", "reset_memory")

Tensors = Mapping[str, torch.Tensor]


def convert(content: bytes, request: ActorRequest) -> ImportedActor:
    module = ScriptModule(content)
    original = ScriptModule(content)
    before = module.snapshot()
    ports = _ports(module, request)
    for observation in observations(ports, _PROBING_STEPS):
        results = _run(module, ports, observation)
    result = roles.choose_result(results, list(results), request)
    start = module.changed(before)
    after = module.tensors()
    for name, value in start.items():
        if value.shape != after[name].shape:
            raise InputError(
                f"its state {name!r} changes shape as it runs; export it with state of "
                "a fixed size"
            )

    def step(observation: torch.Tensor, *state: torch.Tensor) -> tuple[Any, ...]:
        # A bundle's state starts at zero, so it holds the difference from the start.
        for (name, first), value in zip(start.items(), state):
            module.assign(name, (value + first).to(first.dtype))
        action = module(*_split(observation, ports))[result]
        tensors = module.tensors()
        state = tuple(tensors[name].float() - start[name].float() for name in start)
        return (action.reshape(1, -1).float(), *state)

    zeros = [torch.zeros(value.shape) for value in start.values()]
    return ImportedActor(
        export(step, sum(port.size for port in ports), zeros),
        ports,
        lambda observation: _run(original, ports, observation)[result],
        [SAMPLING_NOTE] if module.is_sampled else [],
        results[result].size,
    )


def convert_function(
    content: bytes, zeros: Mapping[str, np.ndarray]
) -> onnx.ModelProto:
    """A module that keeps no state, with inputs like `zeros`. It is verified."""
    module = ScriptModule(content)

    def function(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(module(*inputs).values())

    rng = np.random.default_rng(0)
    feed = {
        name: np.asarray(rng.uniform(0, 1, one.shape), one.dtype)
        for name, one in zeros.items()
    }
    expected = function(*map(torch.tensor, feed.values()))
    names = [f"result {index}" for index in range(len(expected))]
    inputs = {name: torch.tensor(one) for name, one in zeros.items()}
    model = export_function(function, inputs, names)
    used = {value.name: feed[value.name] for value in model.graph.input}
    found = open_session(model.SerializeToString()).run(names, used)
    if not all(agree(1.0 * a, 1.0 * b.numpy()) for a, b in zip(found, expected)):
        raise InputError("the converted network differs from it; export it as ONNX")
    return model


def _split(observation: torch.Tensor, ports: Sequence[Port]) -> list[torch.Tensor]:
    if len(ports) == 1 and len(ports[0].shape) == 2:
        return [observation]
    inputs = []
    for port, place in zip(ports, columns(ports).values()):
        values = observation[:, place.start : place.stop].reshape(port.shape)
        inputs.append(values > 0.5 if port.is_flag else values)
    return inputs


def _run(
    module: ScriptModule, ports: Sequence[Port], observation: np.ndarray
) -> dict[str, np.ndarray]:
    try:
        results = module(*_split(torch.from_numpy(observation), ports))
    except FAILURES as error:
        raise InputError(
            f"it fails after its first step ({last_line(error)}); export it again"
        ) from None
    return {name: value.numpy() for name, value in results.items()}


def _ports(module: ScriptModule, request: ActorRequest) -> list[Port]:
    """The module does not state its inputs' shapes, so they are found by trying."""
    names = [argument.name for argument in module.arguments]
    are_tensors = all(str(one.type) == "Tensor" for one in module.arguments)
    if not are_tensors or not 1 <= len(names) <= _MOST_ARGUMENTS:
        raise InputError(
            f"its forward takes ({', '.join(names)}), not up to {_MOST_ARGUMENTS} "
            "tensors; export it as ONNX"
        )
    fitting = _fitting(module, _guesses(names, request))
    found = list(itertools.islice(fitting, 1 if len(names) == 1 else None))
    # A module that flattens its history takes it in any shape. The first is plainest.
    by_size = {tuple(port.size for port in ports): ports for ports in found[::-1]}
    found = list(by_size.values())
    if len(found) > 1:
        found = [ports for ports in found if _suits_names(ports)]
    if len(found) != 1:
        raise InputError(
            f"the configuration's observation gives {'several' if by_size else 'no'} "
            f"sizes on which its forward({', '.join(names)}) runs. Check the "
            "observation, or export it as ONNX, which records its inputs' sizes"
        )
    return found[0]


def _suits_names(ports: Sequence[Port]) -> bool:
    largest = max(ports, key=lambda port: port.size)
    return "hist" in largest.name.lower()


def _fitting(
    module: ScriptModule, guesses: Iterator[list[Port]]
) -> Iterator[list[Port]]:
    start = module.snapshot()
    for ports in guesses:
        observation = torch.zeros(1, sum(port.size for port in ports))
        try:
            module(*_split(observation, ports))
        except FAILURES:
            continue
        finally:
            module.restore(start)
        yield ports


def _guesses(names: Sequence[str], request: ActorRequest) -> Iterator[list[Port]]:
    """Inputs that the module may take. At most one of them is a history."""
    stacks: list[Shape] = []
    for frame in request.frames:
        for steps in range(2, _LONGEST_HISTORY + 1):
            stacks += [(1, steps * frame), (1, steps, frame), (1, frame, steps)]
    if len(names) == 1:
        # The smallest size that runs is taken. A single value would be broadcast.
        flat = [(1, size) for size in range(2, _LARGEST_INPUT + 1)]
        flat += [(1, size) for size in request.frames if size > _LARGEST_INPUT]
        yield from ([Port(names[0], shape)] for shape in (*flat, *stacks))
        return
    plain = [(1, size) for size in sorted({*request.frames, *request.sizes})]
    for stacked in (None, *names):
        choices = [
            _choices(name, stacks if name == stacked else plain) for name in names
        ]
        yield from map(list, itertools.product(*choices))


def _choices(name: str, shapes: Sequence[Shape]) -> list[Port]:
    if roles.is_flag(name, np.zeros(1)):
        return [Port(name, (1, 1), is_flag=True)]
    return [Port(name, shape) for shape in shapes if math.prod(shape) > 1]


class ScriptModule:
    """Loading it runs the file's code."""

    def __init__(self, content: bytes) -> None:
        try:
            with quietly():
                self._module = torch.jit.load(io.BytesIO(content), "cpu").eval()
            self.is_sampled = _take_means(self._module.forward.graph)
            self._reset()
        except Exception as error:  # torch's loader fails in many ways
            raise InputError(
                f"damaged, or no TorchScript policy ({last_line(error)}); export it "
                "again"
            ) from None
        self._weights = {name for name, _ in self._module.named_parameters()}
        arguments = self._module.forward.schema.arguments[1:]
        self.arguments = [one for one in arguments if not one.has_default_value()]
        """Those that `forward` needs."""

    def __call__(self, *inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        """Its results by name, or else by position."""
        with torch.no_grad(), torch.jit.optimized_execution(False):
            result = self._module(*inputs)
        if hasattr(result, "_asdict"):
            result = result._asdict()
        elif not isinstance(result, Mapping):
            is_listed = isinstance(result, (tuple, list))
            result = dict(enumerate(result if is_listed else [result]))
        return {str(key): one for key, one in result.items() if torch.is_tensor(one)}

    def tensors(self) -> dict[str, torch.Tensor]:
        """Those that may be state."""
        # Only this private call lists both buffers and plain attributes.
        listings = torch._C._jit_debug_module_iterators(self._module._c)
        return {
            name: value
            for name, value in listings["named_attributes_r"]
            if torch.is_tensor(value) and name not in self._weights
        }

    def snapshot(self) -> dict[str, torch.Tensor]:
        return {name: value.detach().clone() for name, value in self.tensors().items()}

    def changed(self, snapshot: Tensors) -> dict[str, torch.Tensor]:
        """The part of `snapshot` that no longer holds."""
        now = self.tensors() if snapshot else {}
        return {
            name: old
            for name, old in snapshot.items()
            if not torch.equal(old.nan_to_num(), now[name].nan_to_num())
        }

    def restore(self, snapshot: Tensors) -> None:
        for name, value in self.changed(snapshot).items():
            self.assign(name, value.clone())

    def assign(self, name: str, value: torch.Tensor) -> None:
        *path, attribute = name.split(".")
        setattr(functools.reduce(getattr, path, self._module), attribute, value)

    def _reset(self) -> None:
        """An exporter may have saved the module in the middle of a run."""
        for name in _RESETS:
            method = getattr(self._module, name, None)
            if method is not None and len(method.schema.arguments) == 1:
                with torch.no_grad():
                    method()


def _take_means(graph: Any) -> bool:
    """Replace each normal sample in `graph` by its mean. Returns whether it had any."""
    inlined = graph.copy()
    torch._C._jit_pass_inline(inlined)
    kinds = ("aten::randn_like", "aten::randn", "aten::normal", "aten::normal_")
    if not any(inlined.findAllNodes(kind) for kind in kinds):
        return False
    torch._C._jit_pass_inline(graph)
    for kind in kinds:
        for node in graph.findAllNodes(kind):
            inputs = list(node.inputs())
            with graph.insert_point_guard(node):
                if "randn" in kind:  # zeros and zeros_like take the same arguments
                    mean = graph.create(kind.replace("randn", "zeros"), inputs)
                    mean = graph.insertNode(mean).output().setType(node.output().type())
                elif kind == "aten::normal_":
                    zeros = graph.insert("aten::zeros_like", inputs[:1])
                    mean = graph.insert("aten::add", [zeros, inputs[1]])
                elif isinstance(inputs[0].type(), torch.TensorType):
                    mean = inputs[0]
                else:
                    continue  # the comparison with the original will refuse it
            node.output().replaceAllUsesWith(mean)
            node.destroy()
    return True
