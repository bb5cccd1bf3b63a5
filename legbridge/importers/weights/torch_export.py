"""Export one step of a torch policy, whose state goes in and comes out, as the graph of a bundle."""

from __future__ import annotations

import io
import warnings
from typing import Any, Callable, Sequence

import onnx
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from legbridge.core.errors import InputError
from legbridge.core.policy import ACTION, NEXT, OBSERVATION
from legbridge.files.model_file import IR_VERSION, OPSET
from legbridge.importers.joints import other_robot


def last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:200]


def export(step: Callable[..., Sequence[Any]], size: int, state: Sequence[torch.Tensor]) -> onnx.ModelProto:
    """`step` maps an observation of shape (1, size) and the state to the action and the next state."""
    inputs, stream = (torch.zeros(1, size), *state), io.BytesIO()
    names = [f"state_{index}" for index in range(len(state))]
    with torch.no_grad(), torch.jit.optimized_execution(False), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        actions = step(*inputs)[0].numel()
        if actions != 12:
            raise other_robot(f"it gives {actions} actions")
        try:
            # Recording the operators first lets the exporter see through TorchScript's writes to its attributes.
            traced = make_fx(step, pre_dispatch=True)(*inputs)
            torch.onnx.export(
                traced,
                inputs,
                stream,
                input_names=[OBSERVATION, *names],
                output_names=[ACTION, *(NEXT + name for name in names)],
                opset_version=OPSET,
                dynamo=False,
            )
        except Exception as error:  # tracing and exporting fail in many ways
            raise InputError(f"it cannot be converted ({last_line(error)}); export ONNX from its trainer") from None
    model = onnx.load_model_from_string(stream.getvalue())
    model.ir_version = IR_VERSION
    return model
