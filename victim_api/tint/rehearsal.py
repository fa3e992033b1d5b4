"""Copy the model as a thief would, and count the evidence. It uses a practice table, never the drawn one."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from dawn import charges, limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, NotFound
from dawn.inference.model import tokenizer_of
from dawn.messages import Message
from dawn.schemes import roots
from dawn.schemes.count import count
from dawn.schemes.court import Classifier
from dawn.schemes.drawn import charge_for_root
from dawn.schemes.tint import NAME, NUMBER, directions, kinds, looks, serving
from dawn.schemes.tint.design import Adjustments, Design, table
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.tinter import Tinter
from dawn.service import files
from dawn.verdict import Grade
from victim_api.intake.samples import Rows
from victim_api.intake.training_sample import LEAST_ROWS
from victim_api.registry import Registration
from victim_api.tint import exhibits

QUERIES = 25_000
_FILE = "rehearsal.json"
_LEAST_QUERIES = 200
_ROOT_LOG = 2  # its number, since the pooled log has the first
_COLUMNS = 1024  # that a copy reads; a larger input is averaged down to them


class Copied(Message):
    copy_kind: str
    from_labels: bool
    agreement: float  # with the model's labels; of embeddings, the mean cosine
    bits: float  # after the usual charges
    probes: int | None = None  # at which a hearing would stop, if it convicts
    lost: dict[str, float] = {}  # of each measure of quality, against the served model

    @property
    def name(self) -> str:
        return self.copy_kind + " on labels alone" * self.from_labels


class Rehearsal(Message):
    version: Literal[1] = 1
    queries: int
    probes: int
    copies: list[Copied]

    def convicts(self, from_labels: bool = False) -> bool:
        return all(copy.probes for copy in self.copies if copy.from_labels == from_labels)


def last(registration: Registration) -> Rehearsal | None:
    path = exhibits.table_version(registration).folder / _FILE
    return files.read(path, Rehearsal) if path.exists() else None


def rehearse(
    registration: Registration,
    sample: Rows,
    queries: int | None,
    random: np.random.Generator,
    progress: Callable[[str], None] = lambda _: None,
    threshold: float = charges.THRESHOLD,
) -> Rehearsal:
    """With as many `queries` as the sample allows, unless that is given."""
    if (kept := registration.kept(NAME)) is None:
        raise NotFound(f"{registration.name} has no tint to rehearse with: run `dawn protect` first")
    (packed, document), first = serving.unpack(kept), exhibits.table_version(registration)
    design = Design.unpack(packed, registration.card)
    result = of(
        registration.card,
        first.model(),
        design,
        sample,
        queries,
        random,
        progress,
        (registration.model(), document.adjustments),
        document.grade,
        threshold,
    )
    files.write(first.folder / _FILE, result.to_bytes())
    return result


def bits_at_looks(
    design: Design, baseline: Baseline, answers: np.ndarray, signs: np.ndarray, grade: Grade
) -> dict[int, float]:
    """At each look of a first hearing, after the usual charges. `answers` are in the comparable form."""
    charge = charges.for_usual_description() + charge_for_root(grade, NUMBER, _ROOT_LOG) + roots.SHARED_CHARGE
    charge += charges.for_attempt(1) + looks.charge(len(design.probes), len(design.probes))
    bits = {}
    for size in looks.usual(len(answers)):
        look = Look.whole(baseline.of(np.arange(size)), answers[:size])
        bits[size] = count(directions.of(look), signs).bits - charge
    return bits


def of(
    card: ModelCard,
    model: Classifier,
    design: Design,
    sample: Rows,
    queries: int | None,
    random: np.random.Generator,
    progress: Callable[[str], None],
    copied: tuple[Classifier, Adjustments | None],
    grade: Grade = "witnessed",
    threshold: float = charges.THRESHOLD,
) -> Rehearsal:
    """`model` is the one for which the table was drawn. The thieves query the version that is `copied`."""
    rows, tested = _apart(card, design, sample, queries, random)
    kind, width = card.input_kind.using(tokenizer_of(model)), card.width
    tint, (signs, own) = (
        Tinter(design, kind, width),
        (table(random.bytes(16), design.dimensions, width) for _ in range(2)),
    )
    serves = Tinter(design.adjusted(copied[1], card), kind, width)
    served = design.terms.comparable(serves(rows, copied[0](rows), tint.weights(signs, own)))
    baseline = tint.baseline(scores := model(design.probes)).of(tested)
    on_probes = design.terms.comparable(tint(design.probes, scores, tint.weights(signs, own)))[tested]
    asked, probes = (kind.flat(inputs, design.features) for inputs in (rows, design.probes[tested]))
    if kind.windows() is None:
        asked, probes = _narrowed(asked), _narrowed(probes)
    output, copies = kinds.of_form(design.terms.form), []
    of_served = output.quality(on_probes, baseline.victim)
    for (name, from_labels), train in output.thieves(kind, asked, served, random).items():
        progress(f"training {name}" + " on labels alone" * from_labels)
        given = train()(probes)
        bits = bits_at_looks(design, baseline, given, signs, grade)
        copies.append(
            Copied(
                copy_kind=name,
                from_labels=from_labels,
                agreement=round(output.agreement(given, baseline.victim), 4),
                bits=round(max(bits.values()), 1),
                probes=next((size for size in bits if bits[size] >= threshold), None),
                lost={
                    measure: round(of_served[measure] - value, 4)
                    for measure, value in output.quality(given, baseline.victim).items()
                },
            )
        )
    return Rehearsal(queries=len(rows), probes=len(tested), copies=copies)


def _apart(
    card: ModelCard, design: Design, sample: Rows, queries: int | None, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The thief's queries, and the probes that are not among them. The others would flatter the tint."""
    kind, known = card.input_kind, dict[bytes, list[int]]()
    for at, row in enumerate(design.probes):
        known.setdefault(kind.to_bytes(row), []).append(at)
    most = max(LEAST_ROWS, limits.SAMPLE_BYTES // kind.row_bytes)
    rows = kind.rows(
        sample[random.permutation(len(sample))[: min(most, (queries or QUERIES) + len(design.probes))]]
    )
    places = [known.get(kind.to_bytes(row), []) for row in rows]
    order = np.argsort([bool(matches) for matches in places], kind="stable")
    spent = np.cumsum([len(places[at]) for at in order])
    available = int((spent <= len(design.probes) // 2).sum())
    if available < (queries or _LEAST_QUERIES):
        raise InvalidInput(
            f"the sample has {available:,} rows to spare beside the probes, and the rehearsal needs "
            f"{queries or _LEAST_QUERIES:,}: give a larger sample, or fewer --queries"
        )
    chosen = order[: min(available, queries or QUERIES)]
    seen = [place for at in chosen for place in places[at]]
    return rows[chosen], random.permutation(np.setdiff1d(np.arange(len(design.probes)), seen))


def _narrowed(rows: np.ndarray) -> np.ndarray:
    flat = rows.astype(np.float32)
    step = -(-flat.shape[1] // _COLUMNS)
    return np.add.reduceat(flat, np.arange(0, flat.shape[1], step), axis=1) / step
