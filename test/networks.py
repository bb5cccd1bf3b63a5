"""Tiny networks, bundles and states whose behaviour a test can work out for itself."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from legbridge import RobotState
from legbridge.policy.contract import Contract
from legbridge.policy.onnx_model import describe_model

_PARTS = ("hip", "thigh", "calf")
_LEFT_FIRST = ("FL", "FR", "RL", "RR")
_RIGHT_FIRST = ("FR", "FL", "RR", "RL")
BY_JOINT = tuple(f"{leg}_{part}_joint" for part in _PARTS for leg in _LEFT_FIRST)
BY_LEG = tuple(f"{leg}_{part}_joint" for leg in _LEFT_FIRST for part in _PARTS)
BY_MOTOR = tuple(f"{leg}_{part}_joint" for leg in _RIGHT_FIRST for part in _PARTS)
BLIND = (
    "angular_velocity",
    "gravity",
    "command",
    "joint_position",
    "joint_velocity",
    "last_action",
)


def matrix(size, actions=12):
    values = np.random.default_rng(size).normal(0, 0.05, (size, actions))
    return values.astype(np.float32)


def model(nodes, inputs, outputs, opset=17, dtype=TensorProto.FLOAT, **weights):
    """`inputs` and `outputs` map names to shapes."""

    def values(shapes):
        return [
            helper.make_tensor_value_info(name, dtype, shape)
            for name, shape in shapes.items()
        ]

    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "test", values(inputs), values(outputs), tensors)
    opsets = [helper.make_opsetid("", opset)]
    ir_version = 8 if opset < 19 else 11
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


def linear(size=45, actions=12, names=("obs", "actions"), **options):
    """Its action is ``observation @ matrix(size)``."""
    observation, action = names
    node = helper.make_node("MatMul", [observation, "w"], [action])
    inputs = {observation: [1, size]}
    outputs = {action: [1, actions]}
    return model([node], inputs, outputs, w=matrix(size, actions), **options)


def contract(**changes):
    fields = {
        "period": 0.02,
        "joints": BY_MOTOR,
        "default_pose": [0.1, 0.8, -1.5] * 4,
        "kp": [20] * 12,
        "kd": [0.5] * 12,
        "action_scale": [0.25] * 12,
        "command_ranges": [[-1, 1]] * 3,
        "observation": [{"name": name} for name in BLIND],
    }
    return Contract(**{**fields, **changes})


def bundle(description, graph=None, **state):
    """`description` is a contract, or what should be one. `graph` may be left out."""
    if graph is None:
        graph = linear(description.observation_size, names=("observation", "action"))
    size = graph.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    data = description.to_dict() if isinstance(description, Contract) else description
    sample = {"observation": np.ones((1, size)), **state}
    return describe_model(graph, "policy", 1, data, [sample])


def random_state(rng):
    quaternion = rng.normal([1, 0, 0, 0], 0.1)
    quaternion /= np.linalg.norm(quaternion)
    q = rng.normal([0, 0.8, -1.5] * 4, 0.2)
    gyro, accel = rng.normal(size=(2, 3))
    dq, tau = rng.normal(0, 3, (2, 12))
    return RobotState(0, q, dq, tau, quaternion, gyro, accel)
