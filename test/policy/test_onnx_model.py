"""What must load on the robot's onnxruntime, on which .ci/python38 runs these too."""

import numpy as np
import onnx
import pytest
from networks import linear, matrix, model
from onnx import TensorProto, helper
from onnx.helper import make_node

from legbridge.errors import InputError
from legbridge.policy.onnx_model import Model, describe_model, open_session
from legbridge.policy.trilu import with_float_trilu

OBSERVATION = {"obs": np.ones((1, 45), np.float32)}


def run(content, feed):
    return open_session(content).run(None, feed)[0]


@pytest.mark.parametrize(("ir_version", "opset"), [(4, 9), (8, 18), (9, 20), (10, 21)])
def test_every_version_that_a_release_wrote_or_ran_loads(ir_version, opset):
    graph = linear(opset=opset)
    graph.ir_version = ir_version
    action = run(graph.SerializeToString(), OBSERVATION)
    assert action == pytest.approx(OBSERVATION["obs"] @ matrix(45), abs=1e-5)


def test_nothing_newer_than_the_robot_reads_is_written():
    graph = linear()
    graph.ir_version = 11
    content = describe_model(graph, "policy", 1, {}, [OBSERVATION])
    assert onnx.load_from_string(content).ir_version == 10
    assert Model(content, "policy", 1).description == {}
    with pytest.raises(InputError, match=r"opset 22.*up to 21"):
        describe_model(linear(opset=22), "policy", 1, {}, [OBSERVATION])


def mask(data_type, opset, in_branch):
    nodes = [
        make_node("LeakyRelu", ["x"], ["same"], alpha=1.0),
        make_node("Cast", ["same"], ["typed"], to=data_type),
        make_node("Trilu", ["typed", "k"], ["masked"], upper=0),
        make_node(
            "Cast", ["masked"], ["z" if in_branch else "y"], to=TensorProto.FLOAT
        ),
    ]
    if in_branch:
        output = helper.make_tensor_value_info("z", TensorProto.FLOAT, [3, 3])
        branch = helper.make_graph(nodes, "branch", [], [output])
        nodes = [
            make_node("If", ["yes"], ["y"], then_branch=branch, else_branch=branch)
        ]
    graph = model(
        nodes, {"x": [3, 3]}, {"y": [3, 3]}, opset, k=np.array(-1), yes=np.array(True)
    )
    graph.ir_version = 9
    helper.set_model_props(graph, {"note": "x" * 300})
    return graph.SerializeToString()


@pytest.mark.parametrize(
    "data_type", [TensorProto.BOOL, TensorProto.INT32, TensorProto.FLOAT]
)
@pytest.mark.parametrize(("opset", "in_branch"), [(14, False), (20, False), (17, True)])
def test_a_stored_attention_mask_of_any_type_loads(data_type, opset, in_branch):
    stored = mask(data_type, opset, in_branch)
    rewritten = with_float_trilu(stored)
    onnx.checker.check_model(onnx.load_from_string(rewritten), full_check=True)
    assert rewritten.count(b"CastLike") == stored.count(b"Trilu")
    ones = np.ones((3, 3), np.float32)
    for content in (stored, rewritten):
        assert (run(content, {"x": ones}) == np.tril(ones, -1)).all()
        assert open_session(content).get_modelmeta().custom_metadata_map == {
            "note": "x" * 300
        }


def test_a_model_without_a_mask_is_rewritten_to_the_same_bytes():
    content = linear().SerializeToString()
    assert with_float_trilu(content) == content
