import numpy as np
import onnx
import pytest
from networks import linear, matrix, model
from onnx import TensorProto
from onnx.helper import make_node

from legbridge.errors import InputError
from legbridge.importers.policies.source import Weights
from legbridge.importers.policies.untrusted import LARGEST_WEIGHTS
from legbridge.importers.policies.weights.actor import ActorRequest
from legbridge.policy.network import Network
from legbridge.policy.onnx_model import open_session

INPUTS = np.random.default_rng(1).normal(size=(3, 1, 45))
PRODUCT = make_node("MatMul", ["obs", "w"], ["y"])


def convert(folder, source=None, **settings):
    if source:
        (folder / "a.onnx").write_bytes(source.SerializeToString())
    return Weights(folder / "a.onnx").convert(ActorRequest(settings)).graph


def actions(graph):
    network = Network(open_session(graph.SerializeToString()))
    return np.array([network.step(observation) for observation in INPUTS])


def with_external_data(folder, location="a.data"):
    onnx.save(
        linear(),
        folder / "a.onnx",
        save_as_external_data=True,
        location="a.data",
        size_threshold=0,
    )
    source = onnx.load(folder / "a.onnx", load_external_data=False)
    source.graph.initializer[0].external_data[0].value = location
    return source


@pytest.mark.parametrize(
    "source",
    [
        linear(),
        linear(opset=23),
        linear(names=("action", "observation")),
        model([PRODUCT], {"obs": ["batch", 45]}, {"y": ["batch", 12]}, w=matrix(45)),
        model(
            [PRODUCT],
            {"obs": [45]},
            {"y": [12]},
            dtype=TensorProto.DOUBLE,
            w=matrix(45).astype(float),
        ),
        model(
            [PRODUCT, make_node("ReduceSum", ["y"], ["value"])],
            {"obs": [1, 45]},
            {"value": [1, 1], "y": [1, 12]},
            w=matrix(45),
        ),
    ],
)
def test_any_names_shapes_and_versions_become_what_the_robot_loads(tmp_path, source):
    graph = convert(tmp_path, source)
    assert actions(graph) == pytest.approx(INPUTS @ matrix(45), abs=1e-5)
    # These are the limits of onnxruntime 1.18.
    assert graph.ir_version <= 10
    assert graph.opset_import[0].version <= 21
    onnx.checker.check_model(graph, full_check=True)


def recurrent(h_out="h_out", c_out="c_out"):
    """h sums the products, c sums the earlier h, and the action is h - 2 c."""
    nodes = [
        PRODUCT,
        make_node("Add", ["y", "h_in"], [h_out]),
        make_node("Add", ["h_in", "c_in"], [c_out]),
        make_node("Sub", [h_out, c_out], ["z"]),
        make_node("Sub", ["z", c_out], ["actions"]),
    ]
    inputs = {"c_in": [1, 12], "obs": [1, 45], "h_in": [1, 12]}
    return model(
        nodes, inputs, dict.fromkeys((h_out, "actions", c_out), (1, 12)), w=matrix(45)
    )


def with_outputs(*names):
    """The last output is the product, and the others are its negative."""
    nodes = [PRODUCT, *(make_node("Neg", ["y"], [name]) for name in names[:-1])]
    nodes.append(make_node("Identity", ["y"], [names[-1]]))
    return model(nodes, {"obs": [1, 45]}, dict.fromkeys(names, (1, 12)), w=matrix(45))


@pytest.mark.parametrize(
    ("names", "choice"),
    [(("log_std", "mu"), None), (("a", "b"), "b"), (("action", "b"), 1)],
)
def test_the_action_is_the_mean_or_the_chosen_output(tmp_path, names, choice):
    graph = convert(tmp_path, with_outputs(*names), action_output=choice)
    assert actions(graph) == pytest.approx(INPUTS @ matrix(45), abs=1e-5)
    assert "Neg" not in [node.op_type for node in graph.graph.node]


def test_a_sampled_latent_gives_its_mean(tmp_path):
    nodes = [
        PRODUCT,
        make_node("RandomNormalLike", ["y"], ["noise"]),
        make_node("RandomNormal", [], ["shift"], mean=2.0, shape=[1, 12]),
        make_node("Sum", ["y", "noise", "shift"], ["z"]),
    ]
    graph = convert(
        tmp_path, model(nodes, {"obs": [1, 45]}, {"z": [1, 12]}, w=matrix(45))
    )
    assert actions(graph) == pytest.approx(INPUTS @ matrix(45) + 2, abs=1e-5)


def test_state_with_unclear_names_is_paired_as_the_contract_says(tmp_path):
    stated = convert(tmp_path, recurrent("a", "b"), state_outputs={"h_in": "a", 0: 2})
    assert actions(stated) == pytest.approx(actions(convert(tmp_path, recurrent())))


@pytest.mark.parametrize("names", [("h_out", "c_out"), ("hn", "next_c")])
def test_state_is_paired_by_name_not_by_position(tmp_path, names):
    h = np.cumsum(INPUTS @ matrix(45), 0)
    assert actions(convert(tmp_path, recurrent(*names))) == pytest.approx(
        h - 2 * (np.cumsum(h, 0) - h), abs=1e-5
    )


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (recurrent("a", "b"), "name state inputs and outputs alike"),
        (linear(actions=29), "29 actions: this policy is for another set of joints"),
        (with_outputs("a", "b"), "a, b could be the action; .* --action-output"),
        (
            model([PRODUCT], {"obs": [1, 45]}, {"y": [1, 12]}, w=matrix(45) * np.nan),
            "non-finite",
        ),
        (
            model(
                [make_node("RandomUniformLike", ["obs"], ["y"])],
                {"obs": [1, 12]},
                {"y": [1, 12]},
            ),
            "deterministic",
        ),
        (
            model(
                [make_node("Swish", ["obs"], ["y"])],
                {"obs": [1, 12]},
                {"y": [1, 12]},
                24,
            ),
            "opset 24|not a readable",
        ),
    ],
)
def test_a_graph_that_cannot_be_run_faithfully_is_refused(tmp_path, source, words):
    with pytest.raises(InputError, match=f"a.onnx: .*({words})"):
        convert(tmp_path, source)


def test_a_damaged_name_is_refused(tmp_path):
    (tmp_path / "a.onnx").write_bytes(
        linear().SerializeToString().replace(b"MatMul", b"Mat\xfful")
    )
    with pytest.raises(InputError, match="damaged"):
        convert(tmp_path)


def test_external_data_is_taken_in_unless_it_is_cut_short(tmp_path):
    assert actions(convert(tmp_path, with_external_data(tmp_path))) == pytest.approx(
        INPUTS @ matrix(45), abs=1e-5
    )
    (tmp_path / "a.data").write_bytes(bytes(100))
    with pytest.raises(InputError, match=r"'a.data': truncated"):
        convert(tmp_path)


@pytest.mark.parametrize("location", ["../a.data", "{outside}", "link"])
def test_external_data_outside_the_folder_is_not_read(tmp_path, location):
    source = with_external_data(tmp_path, location.format(outside=tmp_path / "a.data"))
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "link").symlink_to(tmp_path / "a.data")
    with pytest.raises(InputError, match="outside the model's folder"):
        convert(tmp_path / "inner", source)


@pytest.mark.parametrize(
    ("size", "words"),
    [(10, "truncated"), (1500, "truncated"), (LARGEST_WEIGHTS + 1, "256 MB")],
)
def test_a_file_of_the_wrong_length_is_refused(tmp_path, size, words):
    with open(tmp_path / "a.onnx", "wb") as stream:
        stream.write(linear().SerializeToString())
        stream.truncate(size)
    with pytest.raises(InputError, match=words):
        convert(tmp_path)
