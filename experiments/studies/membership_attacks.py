"""The membership study's attacks, on one data set's targets and shadows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product

import numpy as np

from attacks.membership import MetaClassifier, calibrated, meta_attack, outside_mean
from attacks.observations import Imprints, Observed, observe
from dawn import leakage
from dawn.leakage import Curve
from experiments.studies.shadows import Shadows

LAST_LAYER = ("output", "input", "gradient")
BOTH_LAYERS = ("hidden", *LAST_LAYER)
_TEMPERATURES = (1, 2, 4, 8)
_POOL = 4000  # of the shadows' records, on which gradients are whitened
# Whether a variant has the imprints, and how its activations and gradients are aligned, if it has those.
VARIANTS = {
    "calibrated scores": (False, None),
    "scores, aligned features": (False, "activations and weights"),
    "scores, imprints": (True, None),
    "scores, imprints, misaligned features": (True, ""),
    "scores, imprints, features aligned by activations": (True, "activations"),
    "scores, imprints, aligned features": (True, "activations and weights"),
}


@dataclass(frozen=True, kw_only=True)
class Config(Shadows):
    targets: int = 3
    shadows: int = 10  # the last one validates the attack
    tested: int = 5000  # members of each target
    attack_epochs: int = 30


@dataclass(frozen=True)
class Scored:
    """An attack on one target."""

    curve: Curve
    validation: float = 0  # the share of the validation shadow's members that it finds, at the low rate


class Bench:
    """Records go by their place in `pool`, which is the shadows' half, or among a target's tested ones."""

    def __init__(self, config: Config, dataset: str) -> None:
        self._config, self._dataset, self._size = config, dataset, config.trained_on(dataset)
        self._pool, self._count = np.sort(config.halves(dataset)[1]), min(config.tested, self._size // 2)
        orders = [self._pool.searchsorted(config.shadow_order(dataset, n)) for n in range(config.shadows)]
        self._known = [order[: 2 * self._size] for order in orders]  # members, then as many others
        self._is_out = np.array(
            [np.isin(np.arange(len(self._pool)), order[self._size :]) for order in orders]
        )
        self._truth = np.repeat([1, 0], self._count)
        self._shadow, self._target = (
            cache(partial(config.shadow, dataset)),
            cache(partial(config.target, dataset)),
        )
        self._on_pool, self._map = cache(self._observe_pool), cache(self._find_map)
        self._on_tested = cache(self._observe_tested)

    def published(self, start: str, method: str, features: Sequence[str]) -> list[Scored]:
        """One of the paper's scenarios. Shadows that are not fitted to a target serve all the targets."""
        results, attack = [], None
        for target in range(self._config.targets):
            tested = self._on_tested(target)[0]
            if method == "sorted":
                aligner, own = self._config.aligner(self._dataset), self._target(target)
                tested = tested.moved(*aligner.hidden_map(own, own, method))
            if attack is None or not start or method not in ("", "sorted"):
                examples = self._examples(start, method, target) if start else self._auditors(target)
                build = partial(MetaClassifier, features, *tested.weights.shape)
                attack = meta_attack(*examples, build, self._config.attack_epochs * (1 if start else 2))
            results.append(Scored(Curve(self._truth, attack(tested.array()))))
        return results

    def baseline(self, name: str) -> list[Scored]:
        """Offline LiRA or RMIA, with the settings that do best on the validation shadow."""
        settings: list = [(leakage.offline_lira, 1, own) for own in (False, True)]
        if name == "offline RMIA":
            settings = list(product([leakage.offline_rmia], _TEMPERATURES, (0, 0.3, 0.6, 0.9, 1)))

        def scores(setting: tuple, own: Observed, others: Sequence[np.ndarray]) -> np.ndarray:
            attack, temperature, option = setting
            odds = [leakage.log_odds(logits, own.classes, temperature) for logits in (own.logits, *others)]
            return attack(odds[0], np.array(odds[1:]), option)

        # A record of the validation shadow is compared with as many outsiders as nearly all of them have.
        last = self._config.shadows - 1
        places, outside = self._known[last], self._is_out[:last, self._known[last]]
        fewest = max(1, int(np.quantile(outside.sum(axis=0), 0.25)))
        kept = outside.sum(axis=0) >= fewest
        every = np.array([self._on_pool("own", n).logits[places[kept]] for n in range(last)])
        first = np.argsort(~outside[:, kept], axis=0, kind="stable")[:fewest]
        others, held = (
            np.take_along_axis(every, first[:, :, None], 0),
            self._on_pool("own", last)[places[kept]],
        )
        truth = ~self._is_out[last, places[kept]]
        best = max(
            settings, key=lambda setting: Curve(truth, scores(setting, held, list(others))).figures()[1]
        )
        tested = map(self._on_tested, range(self._config.targets))
        return [
            Scored(Curve(self._truth, scores(best, own, [s.logits for s in rest]))) for own, *rest in tested
        ]

    def ours(self, variant: str) -> list[Scored]:
        (imprints, method), results = VARIANTS[variant], []
        (on_pool, on_tested), width = self._statistics, None if imprints else len(_TEMPERATURES)
        attack, last = None, self._config.shadows - 1
        features = ("calibrated",) if method is None else ("calibrated", "surprise", *BOTH_LAYERS)

        def rows(seen: Sequence[Observed], numbers: Sequence[np.ndarray], is_out: np.ndarray) -> np.ndarray:
            """Of the first model, against the others."""
            own, *others = (number[:, :width] for number in numbers)
            more = calibrated(own, others, is_out)
            if method is None:
                return np.hstack([seen[0].array()[:, : 3 * seen[0].logits.shape[1]], more])
            surprise = seen[0].hidden - outside_mean([shadow.hidden for shadow in seen[1:]], is_out)
            return np.hstack([seen[0].array(), more, surprise])

        def of_shadow(number: int, seen: list[Observed]) -> tuple[np.ndarray, np.ndarray]:
            rest = [n for n in range(last + 1) if n != number]
            places = self._known[number]
            places = places[self._is_out[rest][:, places].any(axis=0) & ~np.isin(places, self._whitened_on)]
            made = rows(
                [seen[n] for n in (number, *rest)], [on_pool[n] for n in (number, *rest)], self._is_out[rest]
            )
            return made[places], (~self._is_out[number, places]).astype(np.int64)

        for target in range(self._config.targets):
            if attack is None or method:
                seen = [self._moved(self._on_pool("own", n), n, method, target) for n in range(last + 1)]
                x, y = map(np.concatenate, zip(*(of_shadow(n, seen) for n in range(last)), strict=True))
                classes, hidden = seen[0].weights.shape
                more = 3 * on_pool[0][:, :width].shape[1]
                build = partial(MetaClassifier, features, classes, 0 if method is None else hidden, more)
                attack, (held, truth) = (
                    meta_attack(x, y, build, self._config.attack_epochs),
                    of_shadow(last, seen),
                )
                validation = Curve(truth, attack(held)).figures()[1]
            own, *others = self._on_tested(target)
            moved = [own, *(self._moved(other, n, method, target) for n, other in enumerate(others))]
            given = rows(moved, on_tested[target], np.ones((last + 1, len(self._truth)), bool))
            results.append(Scored(Curve(self._truth, attack(given)), validation))
        return results

    @cached_property
    def _whitened_on(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self._pool))[: min(_POOL, len(self._pool) // 4)]

    @cached_property
    def _statistics(self) -> tuple[list[np.ndarray], list[list[np.ndarray]]]:
        """Standardised scores and imprints: each shadow's on the pool, and as `_on_tested` has the rest."""
        config, records = self._config, partial(self._config.records, self._dataset)
        pool = records(self._pool[self._whitened_on])
        shadows = [Imprints(self._shadow(n, "own"), pool) for n in range(config.shadows)]

        def of(seen: Observed, imprints: Imprints, numbers: np.ndarray) -> np.ndarray:
            odds = [leakage.log_odds(seen.logits, seen.classes, temperature) for temperature in _TEMPERATURES]
            # Beside the log-odds that LiRA compares, the probabilities that RMIA does.
            scores = [odds[0], *(np.exp(-np.logaddexp(0, -shadow)) for shadow in odds[1:])]
            return np.column_stack([*scores, imprints(records(numbers))]).astype(np.float32)

        on_pool = [of(self._on_pool("own", n), shadow, self._pool) for n, shadow in enumerate(shadows)]
        mean, spread = np.concatenate(on_pool).mean(axis=0), np.concatenate(on_pool).std(axis=0) + 1e-9
        on_tested = [
            [
                (of(seen, imprints, self._tested(target)) - mean) / spread
                for seen, imprints in zip(
                    self._on_tested(target), [Imprints(self._target(target), pool), *shadows], strict=True
                )
            ]
            for target in range(config.targets)
        ]
        return [(imprints - mean) / spread for imprints in on_pool], on_tested

    def _tested(self, target: int) -> np.ndarray:
        order = self._config.target_order(self._dataset, target)
        return np.concatenate([order[: self._count], order[self._size : self._size + self._count]])

    def _observe_pool(self, start: str, number: int) -> Observed:
        return observe(self._shadow(number, start), self._config.records(self._dataset, self._pool))

    def _observe_tested(self, target: int) -> list[Observed]:
        """The target, and then each shadow."""
        records = self._config.records(self._dataset, self._tested(target))
        shadows = (self._shadow(number, "own") for number in range(self._config.shadows))
        return [observe(model, records) for model in (self._target(target), *shadows)]

    def _find_map(self, start: str, number: int, method: str, target: int) -> tuple[np.ndarray, np.ndarray]:
        shadow = self._shadow(number, start)
        if method == "before training":  # training a permuted network gives the permuted result
            shadow, method = self._config.untrained(self._dataset, number), "top-down"
        return self._config.aligner(self._dataset).hidden_map(shadow, self._target(target), method)

    def _moved(
        self, seen: Observed, number: int, method: str | None, target: int, start: str = "own"
    ) -> Observed:
        return seen.moved(*self._map(start, number, method, target)) if method else seen

    def _examples(self, start: str, method: str, target: int) -> tuple[np.ndarray, np.ndarray]:
        def each() -> Iterator[np.ndarray]:
            for number, places in enumerate(self._known[:-1]):
                yield self._moved(self._on_pool(start, number)[places], number, method, target, start).array()

        return np.concatenate(list(each())), np.tile(np.repeat([1, 0], self._size), len(self._known) - 1)

    def _auditors(self, target: int) -> tuple[np.ndarray, np.ndarray]:
        """The target's own untested records."""
        order, size = self._config.target_order(self._dataset, target), self._size
        numbers = np.concatenate([order[self._count : size], order[size + self._count : 2 * size]])
        seen = observe(self._target(target), self._config.records(self._dataset, numbers))
        return seen.array(), np.repeat([1, 0], size - self._count)
