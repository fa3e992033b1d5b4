"""Compute φ and the tinted answers. Each kind of output gives its own part of the ONNX graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dawn.bundles import Arrays
from dawn.errors import InvalidInput
from dawn.graphs import Graph, Value
from dawn.inference.sessions import open_session
from dawn.inputs.kind import InputKind
from dawn.schemes.tint import kinds
from dawn.schemes.tint.design import Design, TintTerms, for_each_output
from dawn.schemes.tint.looks import Baseline

Feed = Callable[[np.ndarray], list[np.ndarray]]

CLIP = 1.5  # on the length of φ, which bounds the change on odd inputs
_VALUES_AT_ONCE = 1 << 21


def raw_features(
    graph: Graph, kind: InputKind, inputs: Sequence[str], scores: str, form: str, settings: Arrays
) -> str:
    """The input's features, then what the model's answer already says."""
    answered = kinds.of_form(form).answer_features(graph, scores, form)
    return graph("Concat", kind.features(graph, inputs, settings), answered, axis=1)


def phi(graph: Graph, kind: InputKind, inputs: Sequence[str], scores: str, design: Design) -> str:
    raw = raw_features(graph, kind, inputs, scores, design.terms.form, design.features)
    return graph.clipped(graph("Sub", graph("MatMul", raw, design.projection), design.offset), CLIP)


def tinted(graph: Graph, scores: str, features: str, weights: Value, terms: TintTerms, width: int) -> str:
    output = kinds.of_form(terms.form)
    shift = output.shift(graph, scores, features, weights, terms, width)
    return output.shifted(graph, scores, shift, terms.form, terms.floor)


def inputs_of(kind: InputKind) -> dict[str, np.dtype]:
    """Of a graph that stands alone. The model's own names could be any of ours."""
    return {f"rows{at}": datatype for at, datatype in enumerate(kind.tensors.values())}


def run(
    session: Any, output: str, feed: Feed, rows: np.ndarray, scores: np.ndarray, **fixed: np.ndarray
) -> np.ndarray:
    size, parts = min(256, max(1, _VALUES_AT_ONCE // rows[0].size)), []
    for at in range(0, len(rows), size):
        given = {f"rows{place}": tensor for place, tensor in enumerate(feed(rows[at : at + size]))}
        given["scores"] = np.asarray(scores[at : at + size], np.float32)
        try:
            parts += session.run([output], given | fixed)
        except Exception:  # ONNX Runtime's exceptions have no common base
            raise InvalidInput("the tint's features cannot be computed for these inputs") from None
    return np.concatenate(parts)


def weights_of(terms: TintTerms, width: int, shared: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
    """From the shared table, and a client's own."""
    signs = shared if own is None else shared + np.float32(terms.client_strength) * own
    return np.float32(terms.strength) * for_each_output(signs, width)


class Tinter:
    def __init__(self, design: Design, kind: InputKind, classes: int) -> None:
        self.design, self.kind, self._classes, graph = design, kind, classes, Graph()
        self._feed, taken = kind.feed, inputs_of(kind)
        try:
            self._phi = phi(graph, kind, list(taken), "scores", design)
        except (LookupError, ValueError, TypeError):
            raise InvalidInput("the tint's features are not those of this kind of input") from None
        self._tinted = tinted(graph, "scores", self._phi, "weights", design.terms, classes)
        taken |= dict.fromkeys(("scores", "weights"), np.dtype("float32"))
        self._session = open_session(graph.file(taken, [self._phi, self._tinted]))

    def weights(self, shared: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        return weights_of(self.design.terms, self._classes, shared, own)

    def features(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """φ. `scores` are the untinted model's, here and below."""
        nothing = np.zeros((self.design.dimensions, self._classes), np.float32)
        return run(self._session, self._phi, self._feed, rows, scores, weights=nothing)

    def baseline(self, scores: np.ndarray) -> Baseline:
        """Of the probes."""
        design, output = self.design, kinds.of_form(self.design.terms.form)
        victim, references = output.known(design, design.terms.comparable(scores))
        return Baseline(output.views, self.features(design.probes, scores).astype(float), victim, references)

    def __call__(self, rows: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        served = run(self._session, self._tinted, self._feed, rows, scores, weights=weights)
        return served.astype(np.result_type(scores, np.float32))  # half precision could round a lead away
