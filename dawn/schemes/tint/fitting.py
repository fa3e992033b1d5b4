"""Design a tint from the owner's sample. The drawn table plays no part: costs are tried on practice ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dawn.bundles import Arrays
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.graphs import Graph
from dawn.inference.sessions import open_session
from dawn.inputs.kind import InputKind, Tokenize
from dawn.schemes.tint import kinds, tinter
from dawn.schemes.tint.design import Design, TintTerms, most_probes, table
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.output_tint import PRACTICE_ROWS, Lesson, Practice
from dawn.schemes.tint.tinter import Tinter

CLIENT_STRENGTH = 0.6
_LEAST_ENTRIES = 128  # each gives a bit at most, and a verdict needs 64 after charges of up to 60
_POWER_STEPS = 3
_PRACTICE_TABLES = 4


class TooFewSigns(InvalidInput):
    """The features vary in too few ways to carry a table."""


@dataclass(frozen=True)
class ScoredRows:
    rows: np.ndarray
    scores: np.ndarray  # the untinted model's
    truth: np.ndarray | None = None


def fit(
    card: ModelCard,
    sample: ScoredRows,
    probes: ScoredRows,
    options: TintOptions,
    random: np.random.Generator,
    progress: Callable[[str], None] = lambda _: None,
    tokenize: Tokenize | None = None,
    features: Arrays | None = None,
) -> Design:
    """`features` are settings of the kind of input, if some of its parts must be left unread.

    Without probes, a classifier's references are not trained.
    """
    kind, width, output = card.input_kind.using(tokenize), card.width, kinds.named(card.answers.kind)
    form = card.output_kind.form_of(sample.scores)
    output.check(card, options)

    progress("fitting the features")
    settings = features or kind.fit_features(sample.rows, random)
    if card.output_kind.are_numbers:
        settings = kind.smoothed(settings, sample.rows, random)
    raw, answered = raw_features(kind, settings, form, sample), output.answer_columns(width)
    dimensions = min(options.dimensions or output.dimensions(width), len(raw) // 4)
    projection, offset = _whitening(raw, answered, output.may_read_answer(card), dimensions, random)
    if (entries := projection.shape[1] * (width if width > 2 else 1)) < _LEAST_ENTRIES:
        raise TooFewSigns(
            f"these inputs vary in too few ways for a tint, which needs {_LEAST_ENTRIES} signs and has room "
            f"for {entries}: give a more varied sample{', or use marks' * bool(card.labels)}"
        )

    progress("training the references")
    probes = ScoredRows(probes.rows[: most_probes(card)], probes.scores[: most_probes(card)])
    on_probes = raw_features(kind, settings, form, probes) if len(probes.rows) else raw[:0]
    terms = TintTerms(
        version=2,
        strength=1,
        form=form,
        thresholds=list(options.thresholds),
        client_strength=CLIENT_STRENGTH * options.per_client,
    )
    lesson = Lesson(
        kind,
        settings,
        sample.rows,
        raw[:, :-answered],
        terms.comparable(sample.scores),
        probes.rows,
        on_probes[:, :-answered],
        sample.truth,
        options.may_change_labels,
    )
    references, terms = output.references(lesson, terms, random)
    design = Design(terms, settings, projection, offset, probes.rows, references.astype(np.float32))

    progress("choosing the strength")
    some = ScoredRows(sample.rows[:PRACTICE_ROWS], sample.scores[:PRACTICE_ROWS])
    practice = _practice(Tinter(design, kind, width), some, random)
    return replace(design, terms=output.with_strength(terms, options, lesson, practice))


def raw_features(kind: InputKind, settings: Arrays, form: str, sample: ScoredRows) -> np.ndarray:
    graph, taken = Graph(), tinter.inputs_of(kind)
    raw = tinter.raw_features(graph, kind, list(taken), "scores", form, settings)
    session = open_session(graph.file(taken | {"scores": np.dtype("float32")}, [raw]))
    return np.nan_to_num(
        tinter.run(session, raw, kind.feed, sample.rows, sample.scores), copy=False, posinf=0, neginf=0
    )


def _whitening(
    raw: np.ndarray, answered: int, reads_answer: bool, dimensions: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The features' first principal components, less what the last `answered` columns predict of them.

    Unless it `reads_answer`, those columns are left out, and the components are uncorrelated with them.
    """
    mean, covariance = raw.mean(axis=0, dtype=float), np.zeros((raw.shape[1],) * 2)
    for part in np.array_split(raw, -(-len(raw) // 2000)):
        centred = part - np.float32(mean)
        covariance += centred.T @ centred / len(raw)
    own, said = slice(None, -answered), slice(-answered, None)
    sizes, ways = np.linalg.eigh(covariance[said, said])
    # More of them than a share of the rows would predict everything, and leave nothing.
    used = np.flatnonzero(sizes > 1e-6 * sizes[-1])[-(len(raw) // 4) :]
    slopes = ways[:, used] / sizes[used] @ (ways[:, used].T @ covariance[said, own])
    if reads_answer:
        left = covariance[own, own] - covariance[own, said] @ slopes
    else:
        correlated = np.linalg.qr(covariance[own, said] @ ways[:, used])[0]
        left = covariance[own, own] - correlated @ (correlated.T @ covariance[own, own])
        left, slopes = left - left @ correlated @ correlated.T, 0 * slopes
    basis = random.normal(size=(len(left), min(len(left), 2 * dimensions)))
    for _ in range(_POWER_STEPS):  # far quicker than every component
        basis = np.linalg.qr(left @ basis)[0]
    variances, within = np.linalg.eigh(basis.T @ left @ basis)
    axes = basis @ within
    count = min(dimensions, int((variances > 1e-5 * variances[-1]).sum()))
    axes = axes[:, ::-1][:, :count] / np.sqrt(variances[::-1][:count] * count)
    projection = np.vstack([axes, -slopes @ axes])
    return projection.astype(np.float32), (mean @ projection).astype(np.float32)


def _practice(tint: Tinter, sample: ScoredRows, random: np.random.Generator) -> Practice:
    """Tint the same rows under other terms. Their φ and the practice tables are worked out once."""
    features, width = tint.features(sample.rows, sample.scores), sample.scores.shape[1]
    tables = [
        [table(random.bytes(16), tint.design.dimensions, width) for _ in ("shared", "a client's")]
        for _ in range(_PRACTICE_TABLES)
    ]

    def served(terms: TintTerms, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        graph, given = Graph(), dict.fromkeys(("rows0", "scores"), np.dtype("float32"))
        output = tinter.tinted(
            graph, "scores", "rows0", tinter.weights_of(terms, width, shared, own), terms, width
        )
        session = open_session(graph.file(given, [output]))
        return terms.comparable(tinter.run(session, output, lambda rows: [rows], features, sample.scores))

    return lambda terms: np.stack([served(terms, *pair) for pair in tables])
