"""Export one step of a torch policy, whose state goes in and comes out, to ONNX."""

from __future__ import annotations

import io
import logging
import warnings
from contextlib import contextmanager, redirect_stderr
from typing import Any, Callable, Iterator, Mapping, Sequence

import onnx
import torch

from legbridge.errors import InputError
from legbridge.policy.network import ACTION, NEXT, OBSERVATION
from legbridge.policy.onnx_model import IR_VERSION

_OPSET = 18  # the lowest that both of torch's exporters write
# For these the older exporter will do. It is seconds quicker, but it lacks operators
# and loses writes into a tensor.
_ORDINARY = {
    *("linear", "batch_norm", "gru", "lstm", "add", "sub", "mul", "div", "mean", "exp"),
    *("elu", "selu", "relu", "celu", "leaky_relu", "tanh", "sigmoid", "softplus"),
    *("gelu", "silu", "mish", "rsqrt", "cat", "reshape", "select", "size", "slice"),
    *("squeeze", "to", "unsqueeze", "flatten", "view", "zeros_like", "clamp_min"),
    *("linalg_vector_norm", "norm", "expand_as"),
}


def last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:200]


@contextmanager
def quietly() -> Iterator[None]:
    """Without torch's warnings and logs, which speak to its own developers."""
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)


def export(
    step: Callable[..., Sequence[Any]], size: int, state: Sequence[torch.Tensor]
) -> onnx.ModelProto:
    """`step` maps an observation (1, size) and state to a result and the next state."""
    names = [f"state_{index}" for index in range(len(state))]
    inputs = {OBSERVATION: torch.zeros(1, size), **dict(zip(names, state))}
    return export_function(step, inputs, [ACTION, *(NEXT + name for name in names)])


def export_function(
    function: Callable[..., Sequence[Any]],
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
) -> onnx.ModelProto:
    # This takes a second to import, and checkpoints that need no export do without it.
    from torch.fx.experimental.proxy_tensor import make_fx

    with torch.no_grad(), torch.jit.optimized_execution(False), quietly():
        try:
            # Recording the operators first lets the exporters see through TorchScript.
            traced = make_fx(function, pre_dispatch=True)(*inputs.values())
            model = _to_onnx(traced, inputs, outputs)
        except Exception as error:  # tracing and exporting fail in many ways
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"it cannot be converted ({reason:.160}); export ONNX from its trainer"
            ) from None
    model.ir_version = IR_VERSION
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return model


def _to_onnx(
    traced: torch.fx.GraphModule,
    named: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
) -> onnx.ModelProto:
    inputs = tuple(named.values())
    options = {
        "input_names": list(named),
        "output_names": list(outputs),
        "opset_version": _OPSET,
        "verbose": False,
    }
    targets = [str(node.target).split(".") for node in traced.graph.nodes]
    if any(target[0] == "aten" and target[1] not in _ORDINARY for target in targets):
        return torch.onnx.export(traced, inputs, dynamo=True, **options).model_proto
    stream = io.BytesIO()
    torch.onnx.export(traced, inputs, stream, dynamo=False, **options)
    return onnx.load_model_from_string(stream.getvalue())
