"""What a change to a model's scores costs its honest clients."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from dawn.columns import table

_BINS = 15
_USUAL_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_TOP_SHARES = (0.01, 0.1)
_LEAST = -34.5  # a log-probability below this counts as this, so that one zero does not decide the log-loss


@dataclass(frozen=True)
class Quality:
    accuracy: float
    log_loss: float
    auc: float | None  # the mean over classes of one against the rest; None if only one class occurs
    calibration_error: float  # the expected one, of the first class's probability


@dataclass(frozen=True)
class Decisions:
    """Of a client who flags the rows whose probability reaches a threshold."""

    of_class: int | None  # None: of whichever class the model puts first
    threshold: float
    is_kept: bool  # the owner has named it
    flagged: int  # by the plain model
    changed: int


@dataclass(frozen=True)
class TopRows:
    share: float  # of all rows, with the highest plain probability
    retained: float  # the share of those that are still among the highest


@dataclass(frozen=True)
class ClassCost:
    rows: int
    labels_changed: int
    mean_shift: float  # of the probability that moves most in each row
    largest_shift: float
    before: Quality | None
    after: Quality | None
    decisions: list[Decisions]
    # Rows are ranked by the rarer class of two. With more classes, by their first class's probability.
    ranked_class: int | None
    rank_agreement: float  # Spearman's
    top_rows: list[TopRows]

    def measures(self) -> dict[str, float]:
        found = {"labels": self.labels_changed / self.rows, "shift": self.mean_shift}
        if self.before and self.after:
            found["accuracy"] = self.before.accuracy - self.after.accuracy
            found["log-loss"] = self.after.log_loss - self.before.log_loss
            if self.before.auc is not None and self.after.auc is not None:
                found["auc"] = self.before.auc - self.after.auc
        return found

    def report(self, labels: list[str]) -> list[str]:
        def named(number: int | None) -> str:
            return "the first class" if number is None else f"class {labels[number]}"

        retained = (f"{top.retained:.0%} of the top {top.share:.0%}" for top in self.top_rows)
        decisions = [
            (
                named(row.of_class),
                f"{row.threshold:g}" + " (kept)" * row.is_kept,
                f"{row.flagged:,}",
                f"{row.changed:,}",
            )
            for row in self.decisions
        ]
        return [
            f"Labels changed: {self.labels_changed:,} ({self.labels_changed / self.rows:.2%}).",
            f"Probabilities move by {self.mean_shift:.3f} in the mean, and {self.largest_shift:.3f} at most.",
            f"Ranked by the probability of {named(self.ranked_class)}, the two orders of the rows have a "
            f"Spearman correlation of {self.rank_agreement:.3f}.",
            f"Rows that stay at the top: {', and '.join(retained)}.",
            "",
            *table(("probability of", "threshold", "rows that reach it", "decisions changed"), decisions),
            "No decision changes at a threshold that you name with --keep-threshold.",
            "",
            *self._qualities(),
        ]

    def _qualities(self) -> list[str]:
        if not (self.before and self.after):
            return ["Give --truth to see accuracy, log-loss, AUC and calibration."]
        titles = ("accuracy", "log-loss", "AUC", "calibration error")
        rows = zip(titles, astuple(self.before), astuple(self.after), strict=True)
        shown = [
            (title, f"{plain:.4f}", f"{tinted:.4f}") for title, plain, tinted in rows if plain is not None
        ]
        return table(("", "plain", "tinted"), shown)


def of(
    plain: np.ndarray,
    served: np.ndarray,
    truth: np.ndarray | None = None,
    kept: Sequence[tuple[int, float]] = (),
) -> ClassCost:
    """From log-probabilities. `kept` are the thresholds that the owner has named. An unknown class is -1."""
    moved = np.abs(np.exp(served) - np.exp(plain)).max(axis=1)
    before, after = (
        None if truth is None or truth.max() < 0 else quality(logs[truth >= 0], truth[truth >= 0])
        for logs in (plain, served)
    )
    changed = int((plain.argmax(axis=1) != served.argmax(axis=1)).sum())
    ranked = int(np.exp(plain).mean(axis=0).argmin()) if plain.shape[1] == 2 else None

    def chances(of_class: int | None) -> tuple[np.ndarray, np.ndarray]:
        at = np.arange(len(plain)), plain.argmax(axis=1) if of_class is None else of_class
        return np.exp(plain[at]), np.exp(served[at])

    usual = {(ranked, level) for level in _USUAL_THRESHOLDS if ranked is not None or level >= 0.5}
    decisions = []
    for of_class, level in sorted(usual | set(kept), key=lambda pair: (pair[0] != ranked, pair)):
        was, now = (own >= level for own in chances(of_class))
        decisions.append(
            Decisions(of_class, level, (of_class, level) in kept, int(was.sum()), int((was != now).sum()))
        )
    return ClassCost(
        len(plain),
        changed,
        float(moved.mean()),
        float(moved.max()),
        before,
        after,
        decisions,
        ranked,
        _rank_agreement(*chances(ranked)),
        [_top_rows(*chances(ranked), share) for share in _TOP_SHARES],
    )


def _rank_agreement(plain: np.ndarray, served: np.ndarray) -> float:
    from scipy.stats import spearmanr  # slow to import, and a gateway needs none of it

    return float(spearmanr(plain, served).statistic) if np.ptp(plain) and np.ptp(served) else 0.0


def _top_rows(plain: np.ndarray, served: np.ndarray, share: float) -> TopRows:
    """A row that ties with the last of the plain model's top rows counts as one of them."""
    count = max(1, round(share * len(plain)))
    return TopRows(share, float((plain[np.argsort(-served)[:count]] >= np.sort(plain)[-count]).mean()))


def quality(logs: np.ndarray, truth: np.ndarray) -> Quality:
    from sklearn.metrics import roc_auc_score  # slow to import, and a gateway needs none of it

    is_right, sure = logs.argmax(axis=1) == truth, np.exp(logs.max(axis=1))
    gaps = np.bincount(np.minimum(sure * _BINS, _BINS - 1).astype(int), is_right - sure)
    present = np.unique(truth)
    areas = [roc_auc_score(truth == label, logs[:, label]) for label in present] if len(present) > 1 else []
    return Quality(
        accuracy=float(is_right.mean()),
        log_loss=float(-logs[np.arange(len(truth)), truth].clip(_LEAST).mean()),
        auc=float(np.mean(areas)) if areas else None,
        calibration_error=float(np.abs(gaps).sum() / len(truth)),
    )
