from functools import cache, partial

import numpy as np
import pytest
import torch
from onnx import helper
from torch import nn

from attacks.disguise import disguise, random_map
from dawn.errors import InvalidInput
from dawn.inference.model import Model
from dawn.symmetry import alignment, lineage
from dawn.symmetry.network import Network
from dawn_judge.conversion.pytorch import exported
from experiments.architectures import STRUCTURES, example
from experiments.digits import digit_model, onnx_of

pytestmark = pytest.mark.slow

ROWS = np.random.default_rng(0).normal(size=(24, 3, 32, 32)).astype(np.float32)
SMALL = [name for name in STRUCTURES if name != "resnet18"]


@cache
def file_of(name, seed=0, optimise=True):
    return exported(example(name, seed), torch.tensor(ROWS[:3]), optimise)


def same_outputs(first, second):
    ours = Model(first)(ROWS)
    return np.abs(ours - Model(second)(ROWS)).max() < 1e-4 * np.abs(ours).max()


@pytest.mark.parametrize("name", STRUCTURES)
@pytest.mark.parametrize("optimise", [True, False])
def test_a_disguise_keeps_the_outputs_and_is_undone(name, optimise):
    file = file_of(name, 0, optimise)
    network = Network(file)
    assert network.fixed_by == []
    for seed in range(1 if name == "resnet18" else 3):
        changed = disguise(file, seed)
        assert same_outputs(file, changed)
        pairs = zip(network.weights, Network(changed).weights, strict=True)
        assert not any(np.allclose(a, b) for a, b in pairs if a.ndim > 1)
        assert lineage.compare(file_of(name), changed).relation == "disguised-copy"


@pytest.mark.parametrize("name", SMALL)
def test_every_alignment_keeps_the_outputs_and_makes_no_copy_of_a_stranger(name):
    ours, theirs = Network(file_of(name, 0, False)), Network(other := file_of(name, 1, False))
    groups, a, b = ours.groups, ours.weights, theirs.weights
    for found in (
        alignment.by_sorting(groups, b),
        alignment.bottom_up(groups, a, b),
        alignment.top_down(groups, a, b),
        alignment.by_activations(ours, a, b, ROWS),
        alignment.by_activations(ours, a, b, ROWS, correlate=True),
        alignment.align(groups, a, b),
        alignment.align_from_output(groups, a, b),
    ):
        assert any((order != np.arange(len(order))).any() for order in found.orders.values())
        assert same_outputs(other, theirs.graph.file(found(b)))
    assert lineage.compare(file_of(name, 0, False), other).relation == "none-shown"


@pytest.mark.parametrize("method", ["bottom_up", "top_down", "by_activations", "by_sorting"])
def test_each_published_method_undoes_a_permutation(method):
    network = Network(file_of("tanh"))
    groups, a = network.groups, network.weights
    b = alignment.at_random(groups, np.random.default_rng(0))(a)
    if method == "by_sorting":
        a, found = alignment.by_sorting(groups, a)(a), alignment.by_sorting(groups, b)
    elif method == "by_activations":
        found = alignment.by_activations(network, a, b, ROWS)
    else:
        found = getattr(alignment, method)(groups, a, b)
    assert all(map(np.array_equal, a, found(b)))


def test_alignment_from_the_output_undoes_scales_too():
    network = Network(file_of("cnn"))
    groups, a = network.groups, network.weights
    b = random_map(network, np.random.default_rng(0))(a)
    undone, permuted = alignment.align_from_output(groups, a, b)(b), alignment.top_down(groups, a, b)(b)
    assert all(map(partial(np.allclose, atol=1e-5), a, undone))
    assert not all(map(partial(np.allclose, atol=1e-5), a, permuted))


def test_the_groups_are_those_that_the_operators_allow():
    def outline(name):
        groups = Network(file_of(name)).groups
        return [(g.size, g.block, [(s.scalable, s.flippable) for s in g.streams]) for g in groups]

    relu, tanh, neither = (True, False), (False, True), (False, False)
    assert outline("cnn") == [(20, 20, [relu]), (50, 50, [relu]), (500, 500, [relu])]
    assert outline("grouped") == [
        (12, 4, [relu]),
        (24, 8, [tanh, tanh, relu]),
        (16, 16, [neither]),
        (8, 8, [(True, True)]),
    ]
    assert len(outline("resnet18")) == 4 + 8  # residual streams, and the inside of each block


def test_what_an_unknown_operator_touches_is_left_alone_and_named():
    layers = [
        nn.Flatten(),
        nn.Linear(3072, 16),
        nn.LayerNorm(16),
        nn.Linear(16, 12),
        nn.ReLU(),
        nn.Linear(12, 10),
    ]
    file = exported(nn.Sequential(*layers).eval(), torch.tensor(ROWS[:3]))
    network = Network(file)
    assert (network.fixed_by, [group.size for group in network.groups]) == (["LayerNormalization"], [12])
    assert same_outputs(file, disguise(file, 0))


def test_a_weight_that_two_layers_share_and_a_matmul_with_its_bias():
    random = np.random.default_rng(0)
    weights = {name: np.float32(random.normal(size=shape)) for name, shape in {"w": (6, 6), "b": 6}.items()}
    steps = [("MatMul", ["input", "w"]), ("Add", ["0", "b"]), ("Relu", ["1"]), ("MatMul", ["2", "w"])]
    nodes = [
        helper.make_node(kind, inputs, [str(n) if n < 3 else "scores"])
        for n, (kind, inputs) in enumerate(steps)
    ]
    file = onnx_of(nodes, weights, [6], 6)
    assert len(Network(file).groups) == 1
    assert lineage.compare(file, disguise(file, 0)).relation == "disguised-copy"


def test_the_exhibit_is_the_inverse_of_the_disguise():
    network = Network(file_of("mlp"))
    planted = random_map(network, np.random.default_rng(0))
    exhibit = lineage.compare(file_of("mlp"), network.graph.file(planted(network.weights))).exhibit
    for group, order, (factors,) in zip(network.groups, exhibit.orders, exhibit.factors, strict=True):
        assert (planted.orders[group][order] == np.arange(group.size)).all()
        assert planted.factors[group.streams[0]][order] * factors == pytest.approx(1, rel=1e-4)


def test_the_same_weights_in_another_function_are_no_copy():
    other = digit_model(0).replace(b"Relu", b"Selu")
    assert lineage.compare(digit_model(0).replace(b"Relu", b"Tanh"), other).relation == "none-shown"
    assert lineage.compare(digit_model(0), file_of("mlp")).residual is None


def test_a_malformed_graph_is_refused():
    nodes = [helper.make_node("Gemm", ["input"], ["scores"])]
    with pytest.raises(InvalidInput, match="malformed"):
        Network(onnx_of(nodes, {}, [6], 6))
