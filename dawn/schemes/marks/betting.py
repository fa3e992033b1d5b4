"""The betting test.

An innocent suspect is independent of the draws. Its answer to a trigger defines distributions q
over the candidates; with B drawn from p, the payoff r = q(B)/p(B) has mean 1. Every strategy below
multiplies its wealth by 1 - λ + λr, so their weighted mean is a martingale that starts at 1, and by
Ville's inequality it ever reaches 2^b with probability at most 2^-b.

To keep that true:
- a payoff uses one trigger's record and the answer to it, and nothing else;
- payoffs are multiplied in log order;
- the grids and their weights are constants;
- wealth never falls when a payoff rises, so counting a missing trigger as 0 is safe.
"""

import math

import numpy as np

from dawn.outputs.answers import FLOOR

STAKES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.99])
SHARPNESS = np.array([0.25, 0.5, 1, 2, 4, 8])
# Bets: one on the label; then one for each sharpness on the scores, and on two forms of their residuals.
BETS = 1 + 3 * len(SHARPNESS)
_BET_WEIGHTS = np.array([0.25] + [0.75 / (BETS - 1)] * (BETS - 1))
_LOG_WEIGHTS = np.log2(_BET_WEIGHTS[:, None] / len(STAKES))


def payoffs(
    label: np.ndarray,
    candidates: np.ndarray,
    weights: np.ndarray,
    victim: np.ndarray,
    drawn: np.ndarray,
    answer: np.ndarray,
    scores: np.ndarray | None,
) -> np.ndarray:
    """r for each trigger and bet, as an (n, BETS) array.

    `label`, `drawn` and `answer` are the classes of the victim, the draw and the suspect.
    `victim` and `scores` are log-probabilities over `candidates`; a label-only suspect has no scores.
    """
    used = weights > 0
    chance = weights / weights.sum(axis=1, keepdims=True)
    hit = used & (candidates == drawn[:, None])
    drawn_chance = (chance * hit).sum(axis=1)
    abstains = (answer == label) | ~(used & (candidates == answer[:, None])).any(axis=1)
    result = np.empty((len(label), BETS))
    result[:] = np.where(abstains, 1.0, (answer == drawn) / drawn_chance)[:, None]
    if scores is None:
        return result

    own, reference = _centred(scores, used), _centred(victim, used)
    slope = (own * reference).sum(axis=1) / ((reference**2).sum(axis=1) + 1e-12)
    # A line fits two candidates exactly, so there the residual is the plain difference.
    residual = own - np.where(used.sum(axis=1) > 2, slope, 1.0)[:, None] * reference
    column = 1
    # A residual at its own size stakes little on an answer that shows no mark, such as one to junk.
    for z in (_standardised(own, used), _standardised(residual, used), residual):
        for sharpness in SHARPNESS:
            belief = chance * np.exp(sharpness * (z - z.max(axis=1, keepdims=True)))
            result[:, column] = (belief * hit).sum(axis=1) / belief.sum(axis=1) / drawn_chance
            column += 1
    return result


def _standardised(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    return values / (np.sqrt((values**2).sum(axis=1) / used.sum(axis=1)) + 1e-6)[:, None]


def _centred(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    values = np.where(used, np.maximum(values.astype(np.float64), FLOOR), 0.0)
    return np.where(used, values - (values.sum(axis=1) / used.sum(axis=1))[:, None], 0.0)


class Wealth:
    """The martingales of several logs, advanced side by side.

    Half of the stake starts at a log's first trigger and 1/(2s(s+1)) of it after s triggers,
    so that a log which begins with junk costs little.
    """

    def __init__(self, logs: int = 1) -> None:
        self._started = np.full((logs, BETS, len(STAKES)), -1.0)
        self.length = np.zeros(logs, np.int64)

    def advance(self, logs: np.ndarray, payoff: np.ndarray) -> np.ndarray:
        """Bet on the next t triggers of each log, from (logs, t, BETS) payoffs. Returns (logs, t) bits."""
        gain = np.cumsum(np.log2(1 - STAKES + STAKES * payoff[..., None]), axis=1)
        seen = self.length[logs, None] + np.arange(1, payoff.shape[1] + 1)
        joining = -np.log2(2.0 * seen * (seen + 1))[..., None, None] - gain
        joining[:, 0] = np.logaddexp2(joining[:, 0], self._started[logs])
        wealth = gain + np.logaddexp2.accumulate(joining, axis=1)
        self._started[logs], self.length[logs] = wealth[:, -1], seen[:, -1]
        weighted = (wealth + _LOG_WEIGHTS).reshape(*seen.shape, -1)
        best = weighted.max(axis=-1)
        started = best + np.log2(np.exp2(weighted - best[..., None]).sum(axis=-1))
        return np.logaddexp2(started, -np.log2(2.0 * (seen + 1)))


def final_bits(payoff: np.ndarray, repeats: np.ndarray) -> float:
    """Of the strategies that start at the first of these triggers, each of which counts so many times."""
    gain = np.tensordot(repeats, np.log2(1 - STAKES + STAKES * payoff[..., None]), 1)
    return float(np.logaddexp2.reduce(gain + _LOG_WEIGHTS, axis=None))


def for_start(start: int) -> float:
    """The bits that the strategies pay which start after so many triggers."""
    return 1 + math.log2(max(1, start * (start + 1)))


def curve(payoff: np.ndarray) -> np.ndarray:
    """The bits after each trigger of one log."""
    wealth, log = Wealth(), np.zeros(1, int)
    parts = [wealth.advance(log, payoff[None, at : at + 4096])[0] for at in range(0, len(payoff), 4096)]
    return np.concatenate([[], *parts])
