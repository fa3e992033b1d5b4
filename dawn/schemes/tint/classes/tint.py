"""How class scores are tinted, and copied in a rehearsal."""

import math
from functools import partial

import numpy as np

from dawn import limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.graphs import Graph, Value
from dawn.inputs.kind import InputKind
from dawn.inputs.tabular import Tabular
from dawn.outputs.answers import FLOOR, log_chances
from dawn.schemes.tint import networks, trees
from dawn.schemes.tint.classes import cost, references, strength, views
from dawn.schemes.tint.design import Design, TintTerms
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.output_tint import Cost, Lesson, OutputTint, Practice, Thieves, then

SURE = 0.99  # a model whose median first probability is above this gets a floor
SPREAD_BY_FLOOR = 0.007  # of probability, over all classes
_ENTRIES = 1000  # of a table, as far as the bounds on its dimensions allow
_DIMENSIONS = (100, 400)
_LEAST = 1e-6  # smaller probabilities hardly count, since no copy learns them
_GIVEN_UP = 0.9  # of a lead
_LEAST_LEAD = 1e-4  # a lead this small is left alone, since float32 could lose the rest of it


class ClassTint(OutputTint):
    views = views

    def answer_features(self, graph: Graph, scores: str, form: str) -> str:
        """Centred logits, and probabilities."""
        chances = graph("Softmax", _log_scores(graph, scores, form), axis=1)
        bounded = graph("Log", graph("Add", chances, _LEAST))
        return graph("Concat", graph("Sub", bounded, graph.across("ReduceMean", bounded)), chances, axis=1)

    def shift(
        self, graph: Graph, scores: str, features: str, weights: Value, terms: TintTerms, width: int
    ) -> str:
        """It is scaled down in any row where it would change the label, or cross a threshold."""
        logs = _log_scores(graph, _floored(graph, scores, terms.form, terms.floor), terms.form)
        shift, lead = graph("MatMul", features, weights), graph("Sub", graph.across("ReduceMax", logs), logs)
        first = graph("Cast", graph("ArgMax", logs, axis=1), to=6)
        is_first = graph.floats(graph("Equal", first, np.arange(width, dtype=np.int32)))
        gain = graph("Sub", shift, graph.across("ReduceSum", graph("Mul", shift, is_first)))
        shares = [graph.across("ReduceMin", _share(graph, lead, gain, terms.slack))]
        shares += [
            _share_at_threshold(graph, logs, shift, width, *threshold) for threshold in terms.thresholds
        ]
        return graph("Mul", shift, graph("Min", *shares, 1.0))

    def shifted(self, graph: Graph, scores: str, shift: str, form: str, floor: float) -> str:
        """Logits are centred, since the model's own offset could give the shift away."""
        values = _floored(graph, scores, form, floor)
        if form == "probabilities":
            grown = graph("Mul", values, graph("Exp", graph("Sub", shift, graph.across("ReduceMax", shift))))
            return graph("Div", grown, graph.across("ReduceSum", grown))
        moved = graph("Add", values, shift)
        if form == "logits":
            return graph("Sub", moved, graph.across("ReduceMean", moved))
        return graph("LogSoftmax", moved, axis=1)

    def check(self, card: ModelCard, options: TintOptions) -> None:
        if card.width > limits.TINT_CLASSES:
            raise InvalidInput(
                f"a tint takes at most {limits.TINT_CLASSES:,} classes: use marks for this model"
            )

    def answer_columns(self, width: int) -> int:
        return 2 * width

    def may_read_answer(self, card: ModelCard) -> bool:
        """A tint that read the answer would follow every column, and so could keep none of them monotone."""
        return card.width != 2 or not isinstance(card.input_kind, Tabular)

    def dimensions(self, width: int) -> int:
        return int(np.clip(_ENTRIES // (width if width > 2 else 1), *_DIMENSIONS))

    def references(
        self, lesson: Lesson, terms: TintTerms, random: np.random.Generator
    ) -> tuple[np.ndarray, TintTerms]:
        chances, width = np.exp(lesson.answers), lesson.answers.shape[1]
        is_sure = width > 2 and not terms.thresholds and np.median(chances.max(axis=1)) > SURE
        floor = SPREAD_BY_FLOOR / width if is_sure else 0
        chances = (chances + floor) / (1 + floor * width)
        trained = references.logits(lesson, chances, random) if len(lesson.probes) else ()
        found = [log_chances(logits, False) for logits in trained]
        return np.array(found), terms.model_copy(update={"floor": floor})

    def with_strength(
        self, terms: TintTerms, options: TintOptions, lesson: Lesson, practice: Practice
    ) -> TintTerms:
        return strength.chosen(terms, options, lesson, practice)

    def known(self, design: Design, victim: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        victim, references = np.maximum(victim, FLOOR), design.references.clip(FLOOR, 0).astype(float)
        if floor := design.terms.floor:
            return log_chances(np.exp(victim) + floor, True), np.vstack([references, victim[None]])
        return victim, references

    def cost(self, plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None, terms: TintTerms) -> Cost:
        return cost.of(plain, served, truth, terms.thresholds)

    def thieves(
        self, kind: InputKind, rows: np.ndarray, served: np.ndarray, random: np.random.Generator
    ) -> Thieves:
        chances, labels = np.exp(served), np.eye(served.shape[1])[served.argmax(axis=1)]
        network = partial(networks.distil, rows, random=random, windows=kind.windows())
        learners: Thieves
        if kind.windows() is not None:
            learners = {
                ("a tiny convolutional network", False): partial(
                    network, chances, references.TINY_CONVOLUTIONS, 20
                ),
                ("a convolutional network", False): partial(network, chances, references.CONVOLUTIONS, 15),
                ("a convolutional network", True): partial(network, labels, references.CONVOLUTIONS, 15),
            }
        else:
            learners = {
                ("boosted trees", False): partial(trees.boosted, rows, chances, random),
                ("small boosted trees", False): partial(trees.boosted, rows, chances, random, depth=3),
                ("a forest", False): partial(trees.forest, rows, chances, random),
                ("a small network", False): partial(network, chances, (8 if kind.suits_trees else 32,), 15),
                ("a wide network", False): partial(network, chances, (256, 128), 15),
                ("a wide network", True): partial(network, labels, (256, 128), 15),
            }
        return {
            name: then(train, partial(log_chances, probabilities=False)) for name, train in learners.items()
        }

    def agreement(self, copied: np.ndarray, victim: np.ndarray) -> float:
        """The share of equal labels."""
        return float((copied.argmax(axis=1) == victim.argmax(axis=1)).mean())

    def quality(self, answers: np.ndarray, victim: np.ndarray) -> dict[str, float]:
        chances = np.exp(victim)
        found = {"accuracy": float(chances[np.arange(len(answers)), answers.argmax(axis=1)].mean())}
        if chances.shape[1] == 2:
            found["auc"] = strength.expected_auc(answers[:, 1] - answers[:, 0], chances[:, 1])
        return found


def _log_scores(graph: Graph, scores: str, form: str) -> str:
    values = graph.floats(scores)
    return graph("Log", graph("Max", values, 1e-30)) if form == "probabilities" else values


def _floored(graph: Graph, scores: str, form: str, floor: float) -> str:
    """A copy learns nothing from a probability of 10^-9, so a sure model's tint needs a floor to stand on."""
    values = graph.floats(scores)
    if not floor:
        return values
    if form == "probabilities":
        return graph("Add", values, floor)
    return graph("Log", graph("Add", graph("Softmax", values, axis=1), floor))


def _share(graph: Graph, lead: str, gain: str, slack: float) -> str:
    """The share of a shift that leaves a tenth of this lead."""
    room = graph("Add", graph("Relu", graph("Sub", graph("Mul", lead, _GIVEN_UP), _LEAST_LEAD)), slack)
    return graph("Where", graph("Greater", gain, room), graph("Div", room, graph("Max", gain, 1e-30)), 1.0)


def _share_at_threshold(graph: Graph, logs: str, shift: str, width: int, index: int, chance: float) -> str:
    """A class's log-odds move by no more than its shift differs from another's."""
    own, is_own = np.array([index], np.int64), (np.arange(width) == index).astype(np.float32)
    rest = graph("Sub", logs, is_own * np.float32(1e30))
    top = graph.across("ReduceMax", rest)
    others = graph("Add", top, graph("Log", graph.across("ReduceSum", graph("Exp", graph("Sub", rest, top)))))
    log_odds = graph("Sub", graph("Gather", logs, own, axis=1), others)
    margin = graph("Sub", log_odds, math.log(chance / (1 - chance)))
    against = graph("Mul", graph("Sub", shift, graph("Gather", shift, own, axis=1)), graph("Sign", margin))
    room = graph("Abs", margin)
    worst = graph("Where", graph("Less", room, _LEAST_LEAD), graph("Abs", shift), against)
    return _share(graph, room, graph.across("ReduceMax", worst), 0)
