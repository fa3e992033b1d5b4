"""The inputs that an owner gives to `dawn protect`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference import onnx_file, onnx_tables
from dawn.inputs import cells
from dawn.inputs.kind import InputKind
from dawn.schemes.tint.numbers.cost import JUDGED
from victim_api.intake import samples, sheets
from victim_api.intake import truth as truths
from victim_api.intake.models import Prepared
from victim_api.intake.samples import Rows, Source
from victim_api.intake.sheets import Sheet

LEAST_ROWS = 2000
LEAST_PROBES = 250
_HELD_OUT = 0.2
_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class TrainingSample:
    """Typical inputs, what is known to be true of each, and any inputs that a suspect may see.

    The truth is a class's number, a row of values, or for a reranker a record of its query and relevance.
    """

    sample: Rows
    truth: np.ndarray | None = None
    probes: Rows | None = None
    zip_maps: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (count := len(self.sample)) < LEAST_ROWS:
            raise InvalidInput(f"the sample has {count:,} rows, and a tint needs {LEAST_ROWS:,}")
        if self.probes is not None and len(self.probes) < LEAST_PROBES:
            raise InvalidInput(f"there are {len(self.probes):,} probes, and a hearing needs {LEAST_PROBES}")
        if self.truth is not None and len(self.truth) != count:
            raise InvalidInput(
                f"the sample has {count:,} rows, but there are {len(self.truth):,} true labels"
            )

    def split(self, kind: InputKind) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are held out, and those that are fitted on. A second run holds out the same."""
        most = min(limits.SAMPLE_ROWS, max(LEAST_ROWS, limits.SAMPLE_BYTES // kind.row_bytes))
        used = np.random.default_rng(0).permutation(len(self.sample))
        if self.truth is not None and self.truth.dtype == JUDGED:  # a query's documents stay together
            used = np.argsort(used[self.truth["query"]], kind="stable")
        used = used[:most]
        return used[: int(_HELD_OUT * len(used))], used[int(_HELD_OUT * len(used)) :]


def are_among(rows: np.ndarray, others: Rows, kind: InputKind) -> np.ndarray:
    """For each of `rows`, whether it is one of the others."""
    absent = set(map(kind.to_bytes, rows))
    for start in range(0, len(others), _ROWS_AT_ONCE):
        absent -= set(map(kind.to_bytes, kind.rows(others[start : start + _ROWS_AT_ONCE])))
    return np.array([kind.to_bytes(row) not in absent for row in rows], bool)


def read(
    prepared: Prepared,
    sample: Source,
    truth: truths.Given | None,
    truth_column: str | None,
    probes: Source | None,
) -> TrainingSample:
    if truth is not None and truth_column:
        raise InvalidInput("give --truth or --truth-column, and not both")
    model, categories = prepared.model, onnx_tables.every_category(prepared.file)
    width = model.classes if model.output_kind.are_numbers else 1
    columns = [] if not truth_column else sheets.names(truth_column) if width > 1 else [truth_column]
    if len(columns) not in (0, width):
        raise InvalidInput(f"--truth-column must name {width} columns, one for each output, as in a,b")
    found = samples.read(sample, model.input_kind, categories, columns, model)
    given = found.truth if truth is None else truths.read(truth, len(found.rows), width, prepared.labels)
    shown = None if probes is None else samples.read(probes, model.input_kind, categories, model=model).rows
    return TrainingSample(
        found.rows, _known(prepared, found.rows, given), shown, onnx_file.zip_maps(prepared.path)
    )


def _known(prepared: Prepared, rows: Rows, given: Sheet | None) -> np.ndarray | None:
    answers = prepared.model.answers
    if not prepared.model.output_kind.are_numbers:
        return None if given is None else truths.classes(given, prepared.labels)
    values = None if given is None else truths.values(given, answers.names)
    if given and values is not None and answers.kind != "numbers":
        most = 1 if answers.kind == "tags" else np.inf
        if (is_odd := ((values < 0) | (values > most)).any(axis=1)).any():
            wanted = "a tag must be 0 or 1" if answers.kind == "tags" else "a relevance must be 0 or more"
            raise InvalidInput(f"{given.path}, line {given.lines[is_odd.argmax()]}: {wanted}")
    return _judged(rows, values) if answers.kind == "relevance" else values


def _judged(rows: Rows, relevance: np.ndarray | None) -> np.ndarray:
    parts = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    numbers: dict[str, int] = {}
    judged = np.zeros(len(rows), JUDGED)
    judged["query"] = [
        numbers.setdefault(cells.paired(row)[0], len(numbers)) for part in parts for row in part
    ]
    judged["relevance"] = np.nan if relevance is None else relevance[:, 0]
    if 2 * len(numbers) > len(rows):
        raise InvalidInput("a reranker's sample needs several documents for each query, to show their order")
    return judged
