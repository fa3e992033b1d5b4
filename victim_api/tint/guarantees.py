"""What an owner must settle before a tint is made, so that it harms no client and leaks no data."""

from collections.abc import Sequence

import numpy as np

from dawn import limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, one_line
from dawn.inputs.kind import InputKind
from dawn.inputs.tabular import Tabular
from dawn.outputs.answers import form_of, log_chances
from dawn.schemes.tint.survey import Survey
from victim_api.intake.training_sample import TrainingSample

RARE = 0.15  # a class of two with a smaller share is seldom decided at a probability of one half
_LEAST_TRUTH = 200
_WORSE = 1.05


def has_probes(kind: InputKind, material: TrainingSample) -> bool:
    can_be_made = isinstance(kind, Tabular) and len(kind.split(kind.empty(1))) <= limits.SYNTHETIC_COLUMNS
    return material.probes is not None or can_be_made


def require_probes(kind: InputKind, material: TrainingSample) -> None:
    if not has_probes(kind, material):
        raise InvalidInput(
            "a hearing sends inputs to the suspect, and none can be made up for this model: give inputs that "
            "a suspect may see as --probes. If the sample is not private, name the same file"
        )


def require_thresholds(
    card: ModelCard, scores: np.ndarray, truth: np.ndarray | None, thresholds: Sequence[tuple[int, float]]
) -> None:
    """A class is rare if the model's mean probability says so, or the true classes do."""
    if len(card.labels) != 2 or thresholds:
        return
    shares = np.exp(log_chances(scores, form_of(scores) == "probabilities")).mean(axis=0)
    if truth is not None and len(known := truth[truth >= 0]):
        shares = np.minimum(shares, np.bincount(known, minlength=2) / len(known))
    if shares.min() < RARE:
        label = one_line(card.labels[shares.argmin()], 40)
        raise InvalidInput(
            f"only {shares.min():.1%} of rows are of the class {label}, so clients probably decide at "
            "thresholds of their own, which a tint would cross: name each, as in --keep-threshold "
            f"'{label}=0.2'. If they use only the label, give --keep-threshold '{label}=0.5'"
        )


def require_truth(card: ModelCard, truth: np.ndarray | None, strength: float | None) -> None:
    """Nothing but a regression's own error says how large a change its clients can bear."""
    if card.answers.kind != "numbers":
        return
    if truth is None and strength is None:
        raise InvalidInput(
            "a regression's tint is a share of its own error: give the sample's true values with --truth or "
            "--truth-column, or else a --strength such as 0.03, which is then a share of the answers' spread"
        )
    if truth is not None and np.isfinite(truth).sum(axis=0).min() < _LEAST_TRUTH:
        raise InvalidInput(f"the model's error is not known from fewer than {_LEAST_TRUTH} true values")


def require_same_units(card: ModelCard, scores: np.ndarray, truth: np.ndarray | None) -> None:
    """True values of another column, order or unit would make the error, and so the tint, far too large."""
    if card.answers.kind != "numbers" or truth is None:
        return
    is_worse = np.nanmean(np.square(scores - truth), axis=0) > _WORSE * np.nanvar(truth, axis=0)
    if is_worse.any():
        raise InvalidInput(
            f"the model's output {one_line(card.titles[is_worse.argmax()], 40)} is further from the true "
            "values than their own mean is: give them in the model's units, and in the sample's order"
        )


def monotone_to_keep(card: ModelCard, found: Survey, named: Sequence[int] | None) -> list[int]:
    """Every column in which the model is monotone, or those of them that the owner has named."""
    if named is None:
        return found.monotone
    if broken := sorted(set(named) & set(found.others)):
        raise InvalidInput(f"--monotone: the model both rises and falls in {column_names(card, broken)}")
    return sorted(set(named) & set(found.monotone))


def too_little_left(card: ModelCard, monotone: Sequence[int]) -> InvalidInput:
    if not monotone:
        return InvalidInput("the model's answers do not depend on its input, so it cannot carry a tint")
    return InvalidInput(
        f"the model only rises or only falls in {column_names(card, monotone)}. A tint keeps that by leaving "
        "those columns unread, and too little else is left: name the ones that clients rely on with "
        "--monotone a,b, or give --monotone none"
    )


def column_names(card: ModelCard, columns: Sequence[int]) -> str:
    names = card.input_kind.names
    listed = one_line(", ".join(names[at] if names else str(at) for at in columns), 300)
    return listed if names else f"column{'s' * (len(columns) > 1)} {listed}"
