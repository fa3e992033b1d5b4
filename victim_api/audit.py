"""How much do a model's answers tell of who was in its training data?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dawn import leakage, limits, pages
from dawn.errors import InvalidInput
from dawn.inference import onnx_tables
from dawn.inference.model import Model
from dawn.leakage import Curve
from dawn.messages import Message
from dawn.outputs.answers import log_probabilities
from victim_api.intake import samples
from victim_api.intake import truth as truths
from victim_api.intake.models import Prepared

_LEAST = 100  # rows of each file, so that one false positive is 1%
_AT_ONCE = 500
CONFIDENCE, LOSS, LIRA, RMIA = "confidence", "loss", "offline LiRA", "offline RMIA"
SEES = {
    CONFIDENCE: "how sure the model is",
    LOSS: "how sure it is of the true class",
    LIRA: "that, less how sure the shadow models are",
    RMIA: "that, as a ratio to the shadow models' probability",
}


@dataclass(frozen=True)
class Records:
    path: Path
    truth: Path | None


class Attack(Message):
    name: str
    auc: float
    auc_interval: tuple[float, float]
    tpr: float  # at 1% of false positives
    tpr_interval: tuple[float, float]
    roc: list[tuple[float, float]]


class Audit(Message):
    members: int
    others: int
    leaks: bool
    summary: str
    attacks: list[Attack]
    notes: list[str]


def audit(
    prepared: Prepared,
    members: Records,
    others: Records,
    truth_column: str | None,
    shadows: Sequence[Callable[[], Prepared]],
) -> Audit:
    if not prepared.labels:
        raise InvalidInput("an audit needs a classifier, and this model chooses no class")
    if bool(members.truth) != bool(others.truth) or (members.truth and truth_column):
        raise InvalidInput("give --member-truth and --other-truth together, or else --truth-column")
    (rows, classes), (other_rows, other_classes) = (
        _read(prepared, records, truth_column) for records in (members, others)
    )
    kind, notes = prepared.model.input_kind, []
    if both := len(set(map(kind.to_bytes, rows)) & set(map(kind.to_bytes, other_rows))):
        notes.append(f"{both:,} rows are in both files, which hides a part of any leak.")
    truth, every = np.repeat([1, 0], [len(rows), len(other_rows)]), np.concatenate([rows, other_rows])
    own = _logits(prepared.model, every)
    scores = {CONFIDENCE: leakage.log_odds(own, own.argmax(axis=1))}
    if classes is None or other_classes is None:
        if shadows:
            raise InvalidInput("shadow models need the true classes: give --member-truth and --other-truth")
        notes.append(
            "With the true classes a stronger attack could run: see --member-truth and --truth-column."
        )
    else:
        scores[LOSS] = odds = leakage.log_odds(own, given := np.concatenate([classes, other_classes]))
        if shadows:
            theirs = np.array([leakage.log_odds(_shadow(load(), prepared, every), given) for load in shadows])
            scores |= {LIRA: leakage.offline_lira(odds, theirs), RMIA: leakage.offline_rmia(odds, theirs)}
            apart = Curve(truth, theirs.mean(axis=0))
            if np.quantile(np.abs(apart.resampled()[:, 0] - 0.5), 0.01) > 0.02:
                notes.append(
                    f"The shadows tell the files apart too (AUC {apart.figures()[0]:.2f}). Either they "
                    "were trained "
                    "on some of these rows, or the files differ in more than membership."
                )
        else:
            notes.append("With --shadows, attacks that find far more members at few false alarms could run.")
    attacks = [_measured(name, Curve(truth, values)) for name, values in scores.items()]
    # Each figure is a chance to see a leak by luck, so one must be a whole interval clear of guessing.
    leaks = any(
        _is_clear(a.auc, a.auc_interval, 0.5) or _is_clear(a.tpr, a.tpr_interval, leakage.LOW_RATE)
        for a in attacks
    )
    best = max(attacks, key=lambda attack: attack.tpr)
    summary = "These attacks find no leak. A stronger one still might."
    if leaks:
        summary = (
            f"The model leaks. The {best.name} attack finds {best.tpr:.1%} of the members while "
            "accusing 1% of "
            f"the others. The best AUC is {max(attack.auc for attack in attacks):.3f}, where 0.5 is a guess."
        )
    return Audit(
        members=len(rows), others=len(other_rows), leaks=leaks, summary=summary, attacks=attacks, notes=notes
    )


def _is_clear(value: float, interval: tuple[float, float], chance: float) -> bool:
    return value - (interval[1] - interval[0]) > chance


def _read(prepared: Prepared, records: Records, column: str | None) -> tuple[np.ndarray, np.ndarray | None]:
    kind = prepared.model.input_kind
    categories, columns = onnx_tables.every_category(prepared.file), [column] if column else []
    found = samples.read(records.path, kind, categories, columns, prepared.model)
    if (count := len(found.rows)) < _LEAST:
        raise InvalidInput(f"{records.path} has {count} rows, and an audit needs {_LEAST}")
    given = truths.read(records.truth, count, 1, prepared.labels) if records.truth else found.truth
    classes = None if given is None else truths.classes(given, prepared.labels)
    if given and classes is not None and classes.min() == truths.UNKNOWN:
        raise InvalidInput(
            f"{given.path}, line {given.lines[classes.argmin()]}: an audit needs each row's class"
        )
    most = min(limits.SAMPLE_ROWS, max(_LEAST, limits.SAMPLE_BYTES // kind.row_bytes))
    chosen = np.sort(np.random.default_rng(0).permutation(count)[:most])
    return kind.rows(found.rows[chosen]), None if classes is None else classes[chosen]


def _logits(model: Model, rows: np.ndarray) -> np.ndarray:
    return log_probabilities(
        np.concatenate([model(rows[at : at + _AT_ONCE]) for at in range(0, len(rows), _AT_ONCE)])
    )


def _shadow(shadow: Prepared, prepared: Prepared, rows: np.ndarray) -> np.ndarray:
    if not shadow.model.input_kind.holds(rows) or shadow.model.classes != prepared.model.classes:
        raise InvalidInput(f"{shadow.path} does not have the model's input and classes")
    return _logits(shadow.model, rows)


def _measured(name: str, curve: Curve) -> Attack:
    (area, rate), (low, high) = (
        curve.figures().round(4),
        np.quantile(curve.resampled(), [0.025, 0.975], axis=0).round(4),
    )
    points = list(zip(leakage.RATES.round(5), curve.at(leakage.RATES).round(5), strict=True))
    return Attack(
        name=name,
        auc=area,
        auc_interval=(low[0], high[0]),
        tpr=rate,
        tpr_interval=(low[1], high[1]),
        roc=points,
    )


def page(found: Audit, model: str) -> str:
    def place(rate: float) -> float:
        """From 0 to 300 over three decades."""
        return round(100 * (3 + np.log10(max(rate, 1e-3))), 1)

    template = pages.templates("victim_api").get_template("audit.html")
    return template.render(audit=found, model=model, place=place, sees=SEES)
