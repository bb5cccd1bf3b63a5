import pytest
from networks import matrix, model
from onnx import TensorProto
from onnx.helper import make_node

from legbridge.errors import InputError
from legbridge.importers.policies.bundle import import_policy


def import_cosine(folder, data_type):
    nodes = [
        make_node("MatMul", ["obs", "w"], ["product"]),
        make_node("Cast", ["product"], ["angle"], to=data_type),
        make_node("Cos", ["angle"], ["cosine"]),
        make_node("Cast", ["cosine"], ["actions"], to=TensorProto.FLOAT),
    ]
    graph = model(nodes, {"obs": [1, 48]}, {"actions": [1, 12]}, w=matrix(48))
    (folder / "policy.onnx").write_bytes(graph.SerializeToString())
    return import_policy(folder / "policy.onnx", preset="isaaclab")


def test_an_operator_that_the_robot_lacks_for_a_type_is_refused_at_the_desk(tmp_path):
    assert import_cosine(tmp_path, TensorProto.FLOAT).bundle()
    with pytest.raises(InputError, match=r"policy\.onnx.*Cos to double.*1\.18\.1"):
        import_cosine(tmp_path, TensorProto.DOUBLE)
