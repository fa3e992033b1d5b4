"""Small real models of scikit-learn's digits, as ONNX files, for trials that need thousands of hearings."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

Layers = Sequence[tuple[np.ndarray, np.ndarray]]  # weights and biases


def onnx_of(
    nodes: list[NodeProto],
    weights: dict[str, Any],
    shape: Sequence[int],
    classes: int,
    batch: str | int = "n",
    datatype: int = TensorProto.FLOAT,
) -> bytes:
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("input", datatype, [batch, *shape])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [batch, classes])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9
    ).SerializeToString()


def dense(layers: Layers, shape: Sequence[int] | None = None, softmax: bool = False, **options: Any) -> bytes:
    """A network with ReLU between its layers."""
    nodes, weights = [helper.make_node("Flatten", ["input"], ["x0"])], dict[str, Any]()
    for n, (matrix, bias) in enumerate(layers):
        weights |= {f"w{n}": np.float32(matrix), f"b{n}": np.float32(bias)}
        nodes.append(helper.make_node("Gemm", [f"x{n}", f"w{n}", f"b{n}"], [f"z{n}"]))
        last = "Softmax" if softmax else "Identity"
        after = (last, "scores") if n == len(layers) - 1 else ("Relu", f"x{n + 1}")
        nodes.append(helper.make_node(after[0], [f"z{n}"], [after[1]]))
    return onnx_of(nodes, weights, shape or [len(layers[0][0])], len(layers[-1][1]), **options)


def dynamically_quantised(matrix: np.ndarray, bias: np.ndarray) -> bytes:
    """One dense layer in int8. As with ONNX Runtime's quantiser, the whole batch sets the input's scale."""
    step, node = np.abs(matrix).max() / 127, helper.make_node
    nodes = [
        node("DynamicQuantizeLinear", ["input"], ["whole", "scale", "zero"]),
        node("MatMulInteger", ["whole", "w", "zero"], ["product"]),
        node("Cast", ["product"], ["real"], to=TensorProto.FLOAT),
        node("Mul", ["scale", "step"], ["both"]),
        node("Mul", ["real", "both"], ["scaled"]),
        node("Add", ["scaled", "b"], ["scores"]),
    ]
    weights = {"w": np.rint(matrix / step).astype(np.int8), "step": np.float32(step), "b": np.float32(bias)}
    return onnx_of(nodes, weights, [len(matrix)], len(bias))


def random_linear(shape: Sequence[int], classes: int, seed: int = 0, **options: Any) -> bytes:
    size = int(np.prod(shape))
    matrix = np.random.default_rng(seed).normal(size=(size, classes)) * 4 / size**0.5
    return dense([(matrix, np.zeros(classes))], shape, **options)


@cache
def digits() -> tuple[np.ndarray, np.ndarray]:
    """Shuffled, with values from 0 to 1."""
    rows, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(rows))
    return (rows[order] / 16).astype(np.float32), labels[order]


def fresh_digits(count: int, seed: int) -> np.ndarray:
    """Distinct inputs, well apart from each other."""
    random = np.random.default_rng(seed)
    return (random.choice(digits()[0], count) + random.normal(0, 0.15, (count, 64))).astype(np.float32)


def fitted(rows: np.ndarray, labels: np.ndarray, seed: int, width: int = 32, epochs: int = 40) -> Layers:
    """A width of 0 gives a single layer."""
    hidden = (width,) if width else ()
    network = MLPClassifier(
        hidden, learning_rate_init=0.01, max_iter=epochs, random_state=seed, tol=0, alpha=0
    )
    with warnings.catch_warnings(action="ignore"):
        network.fit(rows, labels)
    return list(zip(network.coefs_, network.intercepts_, strict=True))


@cache
def digit_model(seed: int) -> bytes:
    """Models with different seeds are independent."""
    return dense(fitted(digits()[0][:1000], digits()[1][:1000], seed))


@cache
def parity_model() -> bytes:
    """The probabilities that a digit is even, and that it is odd."""
    *hidden, (matrix, bias) = fitted(digits()[0][:1000], digits()[1][:1000] % 2, seed=0, epochs=10)
    return dense([*hidden, (np.hstack([0 * matrix, matrix]), np.append(0, bias))], softmax=True)
