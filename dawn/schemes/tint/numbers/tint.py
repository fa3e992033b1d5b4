"""How a regression, tags and a reranker are tinted, and copied in a rehearsal.

Each number is shifted, but never across one of its output's fixed points: a threshold, zero, or an end of its
range. For a given φ a higher number is never served below a lower one, and φ does not read the answer, so the
model stays monotone in every column that φ does not read. A probability is shifted by way of its logit.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from dawn import limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.graphs import Graph, Value
from dawn.inputs.kind import InputKind
from dawn.outputs.numbers import LEAST_CHANCE, Relevance, Tags, log_odds, sigmoid
from dawn.schemes.tint import networks, trees
from dawn.schemes.tint.classes import strength
from dawn.schemes.tint.design import EVERY_OUTPUT, TintTerms
from dawn.schemes.tint.numbers import cost, views
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.output_tint import PRACTICE_ROWS, Copy, Cost, Lesson, OutputTint, Practice, Thieves

OF_ERROR = 0.22  # a regression's default strength, which adds 2.4% to its root mean squared error
OF_SPREAD = 0.15  # of its answers, which is enough however large the error is
OF_SPREAD_IN_QUERY = 0.25  # a reranker's default strength
_ENTRIES, _DIMENSIONS = 1000, (40, 400)
_GIVEN_UP = 0.9  # of the way to a fixed point
_LEAST_LEAD = 1e-5  # of a fixed point's size. Nearer than that, float32 could round a number across it.
_BOOSTED_ALONE = 300  # outputs times columns
_FAR = 3e38
_PROBABILITIES = (Tags.forms[1], Relevance.forms[1])


class NumberTint(OutputTint):
    views = views

    def answer_features(self, graph: Graph, scores: str, form: str) -> str:
        values = graph("Max", graph("Min", _values(graph, scores, form), 1e15), -1e15)
        return graph("Concat", values, graph("Log", graph("Add", graph("Abs", values), 1.0)), axis=1)

    def shift(
        self, graph: Graph, scores: str, features: str, weights: Value, terms: TintTerms, width: int
    ) -> str:
        values, drawn = _values(graph, scores, terms.form), graph("MatMul", features, weights)
        fixed, relative = np.array(terms.units, np.float32).T
        share = graph("Max", graph("Min", graph("Mul", drawn, relative), 0.5), -0.5)  # or order would be lost
        shift = graph("Add", graph("Mul", drawn, fixed), graph("Mul", share, graph("Abs", values)))
        for points in self._fixed_points(terms, width):
            lead, least = graph("Sub", values, points), np.float32(_LEAST_LEAD) * (np.abs(points) + fixed)
            room = graph("Relu", graph("Sub", graph("Mul", graph("Abs", lead), _GIVEN_UP), least))
            up, down = (graph("Where", graph(side, lead, 0.0), _FAR, room) for side in ("Greater", "Less"))
            shift = graph("Max", graph("Min", shift, up), graph("Neg", down))
        return shift

    def shifted(self, graph: Graph, scores: str, shift: str, form: str, floor: float) -> str:
        values = graph.floats(scores)
        if form not in _PROBABILITIES:
            return graph("Add", values, shift)
        grown = graph("Mul", values, graph("Exp", graph("Min", shift, 80.0)))
        moved = graph("Div", grown, graph("Add", graph("Relu", graph("Sub", 1.0, values)), grown))
        return graph("Where", graph("Greater", graph("Abs", shift), 0.0), moved, values)

    def _fixed_points(self, terms: TintTerms, width: int) -> list[np.ndarray]:
        """Each has an entry for every output. Zero is one of them, and fills in for any that has none."""
        named: list[list[float]] = [[] for _ in range(width)]
        for index, level in terms.thresholds:
            for own in named if index == EVERY_OUTPUT else [named[index]]:
                own.append(self._level(level))
        layers = [[own[at] if at < len(own) else 0 for own in named] for at in range(max(map(len, named)))]
        return list(np.array([[0] * width, *zip(*terms.ranges or (), strict=True), *layers], np.float32))

    def _level(self, threshold: float) -> float:
        return threshold

    def check(self, card: ModelCard, options: TintOptions) -> None:
        if options.may_change_labels:
            raise InvalidInput(
                "--accuracy-budget and --label-budget apply only to a model that chooses one class"
            )
        if card.width > limits.TINT_CLASSES:
            raise InvalidInput(f"a tint takes at most {limits.TINT_CLASSES:,} outputs")

    def ranges(self, answers: np.ndarray) -> list[tuple[float, float]] | None:
        return list(zip(answers.min(axis=0).tolist(), answers.max(axis=0).tolist(), strict=True))

    def answer_columns(self, width: int) -> int:
        return 2 * width

    def may_read_answer(self, card: ModelCard) -> bool:
        return False

    def dimensions(self, width: int) -> int:
        return int(np.clip(_ENTRIES // (width if width > 2 else 1), *_DIMENSIONS))

    def references(
        self, lesson: Lesson, terms: TintTerms, random: np.random.Generator
    ) -> tuple[np.ndarray, TintTerms]:
        """Learners that err as a thief's might: on the tint's features, and on the inputs themselves."""
        flat, probes = (lesson.kind.flat(rows, lesson.settings) for rows in (lesson.rows, lesson.probes))
        found = [
            networks.linear(lesson.features, lesson.answers)(lesson.probe_features),
            _network(lesson.features, lesson.answers, (64,), 5, random)(lesson.probe_features),
        ]
        if lesson.kind.suits_trees:
            found.append(_boosted(flat, lesson.answers, random)(probes))
            found += [_network(flat, lesson.answers, own, 30, random)(probes) for own in ((32,), (128, 64))]
        settled = {"units": self._units(lesson), "ranges": self.ranges(lesson.answers)}
        return np.array(found), terms.model_copy(update=settled)

    def _units(self, lesson: Lesson) -> list[tuple[float, float]]:
        """The model's own error at each size of answer or, if that is not known, its answers' spread."""
        truth = np.full_like(lesson.answers, np.nan) if lesson.truth is None else lesson.truth
        return [_error_line(*pair) for pair in zip(lesson.answers.T, truth.T, strict=True)]

    def with_strength(
        self, terms: TintTerms, options: TintOptions, lesson: Lesson, practice: Practice
    ) -> TintTerms:
        (fixed, relative), plain = np.array(terms.units).T, lesson.answers[:PRACTICE_ROWS]
        errors = np.sqrt(np.square(fixed + relative * np.abs(plain)).mean(axis=0))
        return _having(terms, options, min(OF_ERROR, OF_SPREAD * float((plain.std(axis=0) / errors).max())))

    def cost(self, plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None, terms: TintTerms) -> Cost:
        return cost.of_numbers(plain, served, truth)

    def thieves(
        self, kind: InputKind, rows: np.ndarray, served: np.ndarray, random: np.random.Generator
    ) -> Thieves:
        return {
            ("boosted trees", False): partial(_boosted, rows, served, random),
            ("a small network", False): partial(_network, rows, served, (32,), 15, random),
            ("a wide network", False): partial(_network, rows, served, (256, 128), 30, random),
        }


class TagTint(NumberTint):
    """Its strength is in logits. Zero is a probability of one half, so no tag changes."""

    def _level(self, threshold: float) -> float:
        return float(log_odds(np.array(threshold)))

    def ranges(self, answers: np.ndarray) -> None:
        return None

    def _units(self, lesson: Lesson) -> list[tuple[float, float]]:
        return [(1.0, 0.0)] * lesson.answers.shape[1]

    def with_strength(
        self, terms: TintTerms, options: TintOptions, lesson: Lesson, practice: Practice
    ) -> TintTerms:
        """By default it may cost the same share of the answers' entropy as a tint of class scores."""
        chances = sigmoid(plain := lesson.answers[:PRACTICE_ROWS])
        entropy = cost.log_loss(plain, chances).sum(axis=-1).mean()
        allowed = max(lesson.kind.tint_share * entropy, strength.LEAST_DIVERGENCE)

        def is_cheap(tried: float) -> bool:
            served = practice(terms.model_copy(update={"strength": tried}))
            return bool(cost.log_loss(served, chances).sum(axis=-1).mean() - entropy <= allowed)

        return terms.model_copy(update={"strength": options.strength or strength.largest(is_cheap, 2.0)})

    def cost(self, plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None, terms: TintTerms) -> Cost:
        return cost.of_tags(plain, served, truth)


class RelevanceTint(TagTint):
    """Its strength is a share of the spread of the logits among one query's documents."""

    def _units(self, lesson: Lesson) -> list[tuple[float, float]]:
        lists = [] if lesson.truth is None else cost.by_query(lesson.truth)
        spreads = [lesson.answers[rows, 0].var(ddof=1) for rows in lists]
        return [(max(float(np.mean(spreads or lesson.answers.var())) ** 0.5, 1e-30), 0.0)]

    def with_strength(
        self, terms: TintTerms, options: TintOptions, lesson: Lesson, practice: Practice
    ) -> TintTerms:
        return _having(terms, options, OF_SPREAD_IN_QUERY)

    def cost(self, plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None, terms: TintTerms) -> Cost:
        assert truth is not None
        return cost.of_rankings(plain[:, 0], served[:, 0], truth)


def _having(terms: TintTerms, options: TintOptions, usual: float) -> TintTerms:
    """The `usual` strength is that of the shared table and a client's together."""
    shared = float(f"{usual / np.hypot(1, terms.client_strength):.3g}")
    return terms.model_copy(update={"strength": options.strength or max(shared, 0.001)})


def _values(graph: Graph, scores: str, form: str) -> str:
    values = graph.floats(scores)
    if form not in _PROBABILITIES:
        return values
    chance, rest = (graph("Max", part, LEAST_CHANCE) for part in (values, graph("Sub", 1.0, values)))
    return graph("Log", graph("Div", chance, rest))


def _error_line(answers: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The line in an answer's size that best gives its error, with the same root mean square."""
    from scipy.optimize import nnls  # slow to import, and a gateway needs none of it

    if not (is_known := np.isfinite(truth)).any():
        return max(float(answers.std()), 1e-30), 0.0
    errors, sizes = np.abs(answers - truth)[is_known], np.abs(answers[is_known])
    line = np.column_stack([np.ones_like(sizes), sizes])
    weights = 1 / (sizes + 0.1 * sizes.mean() + 1e-30)  # or the largest answers alone would decide
    fitted = nnls(line * weights[:, None], errors * weights)[0]
    fixed, relative = fitted * np.linalg.norm(errors) / (np.linalg.norm(line @ fitted) + 1e-30)
    return max(float(fixed), 1e-30), min(float(relative), 1e5)


def _standardised(train: Callable[[np.ndarray], Copy], wanted: np.ndarray) -> Copy:
    mean, spread = wanted.mean(axis=0), wanted.std(axis=0) + 1e-30
    copy = train((wanted - mean) / spread)
    return lambda rows: copy(rows) * spread + mean


def _boosted(rows: np.ndarray, wanted: np.ndarray, random: np.random.Generator) -> Copy:
    """For a few outputs, a library's trees for each, which err as a thief's do. Otherwise shared ones."""
    if wanted.shape[1] * rows.shape[1] > _BOOSTED_ALONE:
        return _standardised(lambda own: trees.boosted_values(rows, own, random), wanted)
    return trees.boosted_by_leaf(
        rows, wanted, max_iter=300, max_depth=6, max_leaf_nodes=None, min_samples_leaf=3
    )


def _network(
    rows: np.ndarray, wanted: np.ndarray, widths: tuple[int, ...], epochs: int, random: np.random.Generator
) -> Copy:
    return _standardised(lambda own: networks.distil(rows, own, widths, epochs, random, squared=True), wanted)
