"""What a change to a model's numbers costs its honest clients. A true value that is not known is NaN."""

from dataclasses import dataclass

import numpy as np

from dawn.columns import table
from dawn.outputs.numbers import log_odds, sigmoid

JUDGED = np.dtype([("query", np.int64), ("relevance", np.float64)])  # what is known of a reranker's row
_DEPTH = 10  # of the NDCG
_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class OutputCost:
    mean_shift: float
    largest_shift: float
    error_before: float | None  # the root mean square
    error_after: float | None

    @property
    def rise(self) -> float | None:
        return self.error_after / self.error_before - 1 if self.error_before and self.error_after else None


@dataclass(frozen=True)
class NumberCost:
    rows: int
    outputs: list[OutputCost]

    def measures(self) -> dict[str, float]:
        rises = [output.rise for output in self.outputs if output.rise is not None]
        found = {"shift": max(output.mean_shift for output in self.outputs)}
        return found | ({"error": max(rises)} if rises else {})

    def report(self, labels: list[str]) -> list[str]:
        rows = [
            (name, f"{own.mean_shift:.4g}", f"{own.largest_shift:.4g}")
            + (
                ("-",) * 3
                if own.rise is None
                else (f"{own.error_before:.5g}", f"{own.error_after:.5g}", f"{own.rise:.1%}")
            )
            for name, own in zip(labels, self.outputs, strict=True)
        ]
        return [
            *table(("output", "mean shift", "largest", "plain RMSE", "tinted RMSE", "rise"), rows),
            "No answer changes its sign, leaves the sample's range, or crosses a value that you name with "
            "--keep-threshold.",
        ]


@dataclass(frozen=True)
class TagDecisions:
    threshold: float
    given: int  # tags that reach it without the tint
    changed: int


@dataclass(frozen=True)
class TagCost:
    rows: int
    tags_changed: int  # at a probability of one half
    mean_shift: float  # of the probability that moves most in each row
    largest_shift: float
    tag_decisions: list[TagDecisions]
    log_loss_before: float | None  # for one tag, in the mean
    log_loss_after: float | None

    def measures(self) -> dict[str, float]:
        found = {"tags": self.tags_changed / self.rows, "shift": self.mean_shift}
        if self.log_loss_before is not None and self.log_loss_after is not None:
            found["log-loss"] = self.log_loss_after - self.log_loss_before
        return found

    def report(self, labels: list[str]) -> list[str]:
        rows = [(f"{own.threshold:g}", f"{own.given:,}", f"{own.changed:,}") for own in self.tag_decisions]
        loss = "Give --truth to see the log-loss."
        if self.log_loss_before is not None:
            loss = f"The log-loss of a tag goes from {self.log_loss_before:.4f} to {self.log_loss_after:.4f}."
        return [
            f"Tags changed, at a probability of one half: {self.tags_changed:,}.",
            f"Probabilities move by {self.mean_shift:.3f} in the mean, and {self.largest_shift:.3f} at most.",
            "",
            *table(("threshold", "tags that reach it", "decisions changed"), rows),
            "No decision changes at a threshold that you name with --keep-threshold.",
            "",
            loss,
        ]


@dataclass(frozen=True)
class RankingCost:
    rows: int
    queries: int  # that have two documents or more
    first_changed: float  # the share of those whose first result changes
    top_kept: float  # the share of the first ten results that stay among them
    ndcg_before: float | None  # at 10
    ndcg_after: float | None

    def measures(self) -> dict[str, float]:
        found = {"first": self.first_changed}
        if self.ndcg_before is not None and self.ndcg_after is not None:
            found["ndcg"] = self.ndcg_before - self.ndcg_after
        return found

    def report(self, labels: list[str]) -> list[str]:
        ndcg = "Give each pair's relevance with --truth to see NDCG."
        if self.ndcg_before is not None:
            ndcg = f"NDCG@{_DEPTH} goes from {self.ndcg_before:.4f} to {self.ndcg_after:.4f}."
        return [
            f"The first result changes for {self.first_changed:.1%} of {self.queries:,} queries.",
            f"Of the first {_DEPTH} results, {self.top_kept:.1%} stay among them.",
            ndcg,
        ]


def of_numbers(plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None = None) -> NumberCost:
    outputs = []
    for at, moved in enumerate(np.abs(served - plain).T):
        true = np.full(len(plain), np.nan) if truth is None else truth[:, at]
        errors = ((answers[:, at] - true)[np.isfinite(true)] for answers in (plain, served))
        before, after = (float(np.sqrt(np.square(own).mean())) if len(own) else None for own in errors)
        outputs.append(OutputCost(float(moved.mean()), float(moved.max()), before, after))
    return NumberCost(len(plain), outputs)


def log_loss(logits: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, logits) - chances * logits


def of_tags(plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None = None) -> TagCost:
    """From logits."""
    moved, decisions = np.abs(sigmoid(served) - sigmoid(plain)).max(axis=1), []
    for threshold in _THRESHOLDS:
        was, now = (logits >= log_odds(np.array(threshold)) for logits in (plain, served))
        decisions.append(TagDecisions(threshold, int(was.sum()), int((was != now).sum())))
    before, after = (
        float(np.nanmean(log_loss(logits, truth))) if truth is not None and np.isfinite(truth).any() else None
        for logits in (plain, served)
    )
    changed = int(((plain >= 0) != (served >= 0)).sum())
    return TagCost(len(plain), changed, float(moved.mean()), float(moved.max()), decisions, before, after)


def by_query(judged: np.ndarray) -> list[np.ndarray]:
    """The rows of each query that has two documents or more."""
    order = np.argsort(judged["query"], kind="stable")
    lists = np.split(order, np.flatnonzero(np.diff(judged["query"][order])) + 1)
    return [rows for rows in lists if len(rows) > 1]


def of_rankings(plain: np.ndarray, served: np.ndarray, judged: np.ndarray) -> RankingCost:
    """A document that was not judged counts as not relevant, and a query needs a relevant one for NDCG."""
    lists, gains = by_query(judged), np.nan_to_num(judged["relevance"])
    tops = [
        [rows[np.argsort(-own[rows], kind="stable")[:_DEPTH]] for rows in lists] for own in (plain, served)
    ]

    def discounted(ordered: np.ndarray) -> float:
        return float(ordered @ (1 / np.log2(np.arange(len(ordered)) + 2)))

    def ndcg(ranked: list[np.ndarray]) -> float | None:
        shares = [
            discounted(gains[top]) / discounted(np.sort(gains[rows])[::-1][:_DEPTH])
            for top, rows in zip(ranked, lists, strict=True)
            if gains[rows].any()
        ]
        return float(np.mean(shares)) if shares else None

    pairs = list(zip(*tops, strict=True))
    first = float(np.mean([was[0] != now[0] for was, now in pairs] or [0]))
    kept = float(np.mean([np.isin(was, now).mean() for was, now in pairs] or [1]))
    return RankingCost(len(plain), len(lists), first, kept, *map(ndcg, tops))
