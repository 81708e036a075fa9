"""A policy's mean action as ONNX and as TorchScript."""

import io
import warnings
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from blind.learning.networks import Dense, layers_of

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes on robots


def sequential(dense: Dense) -> nn.Sequential:
    """Of torch's own layers."""
    layers: list[nn.Module] = []
    for weight, bias in layers_of(dense):
        linear = nn.Linear(*weight.T.shape)
        linear.load_state_dict({"weight": weight, "bias": bias})
        layers += [linear, nn.ELU()]
    return nn.Sequential(*layers[:-1]).requires_grad_(False).eval()


def to_onnx(network: nn.Sequential) -> bytes:
    """One file, from `obs` [batch, inputs] to `actions` [batch, outputs]."""
    nodes, last = [], "obs"
    layers: list[Any] = list(network)
    for i, layer in enumerate(layers):
        output = "actions" if i == len(layers) - 1 else f"hidden_{i}"
        if isinstance(layer, nn.Linear):
            nodes.append(helper.make_node("Gemm", [last, f"{i}.weight", f"{i}.bias"], [output], transB=1))
        else:
            nodes.append(helper.make_node("Elu", [last], [output]))
        last = output
    graph = helper.make_graph(
        nodes,
        "policy",
        [helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, ["batch", layers[0].in_features])],
        [helper.make_tensor_value_info("actions", onnx.TensorProto.FLOAT, ["batch", layers[-1].out_features])],
        [numpy_helper.from_array(value.numpy(), name) for name, value in network.state_dict().items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def to_torchscript(network: nn.Sequential) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.jit.save(torch.jit.script(network), buffer)
    return buffer.getvalue()
