"""An owner's choices of a tint, with classes and columns by their names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dawn import limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, TooLarge
from dawn.inputs import cells
from dawn.inputs.tabular import Tabular
from dawn.schemes.tint.design import EVERY_OUTPUT
from dawn.schemes.tint.options import TintOptions
from victim_api.intake.truth import class_numbers


@dataclass(frozen=True)
class TintChoices:
    """The `options` of `Owner.protect` for a tint. docs/tint.md explains each.

    Args:
        strength: By default it is chosen by its cost.
        label_budget: The share of labels that may change, against a thief who trains on labels.
        keep_thresholds: Probabilities or values that no answer will cross, such as ["fraud=0.2"].
        monotone: The columns to keep monotone. By default all that are.
        per_client: Add a table for each client, so that a claim can name one.
        logits: The scores are logits, of which a softmax chooses one class.
        accuracy_budget: The points of accuracy that labels may lose, against that thief.
    """

    strength: float | None = None
    label_budget: float = 0.0
    keep_thresholds: Sequence[str] = ()
    monotone: Sequence[str] | None = None
    per_client: bool = False
    logits: bool = False
    accuracy_budget: float = 0.0

    def for_model(self, card: ModelCard) -> TintOptions:
        """With numbers in place of the names. Raises InvalidInput if the model lacks one."""
        if not (0 <= self.label_budget <= 0.5 and (self.strength is None or 0.001 <= self.strength <= 100)):
            raise InvalidInput("the strength must be from 0.001 to 100, and the label budget from 0 to 0.5")
        if not 0 <= self.accuracy_budget <= 10:
            raise InvalidInput("the accuracy budget must be from 0 to 10 points")
        monotone = None if self.monotone is None else _columns(self.monotone, card)
        kept = _thresholds(self.keep_thresholds, card)
        return TintOptions(
            self.strength,
            self.label_budget,
            kept,
            self.per_client,
            monotone=monotone,
            accuracy_budget=self.accuracy_budget,
        )


def _thresholds(texts: Sequence[str], card: ModelCard) -> list[tuple[int, float]]:
    """From NAME=VALUE. A value alone is for the second of two classes, or for every number or tag."""
    if len(texts) > limits.THRESHOLDS:
        raise TooLarge(f"a tint keeps at most {limits.THRESHOLDS} thresholds")
    kind, found = card.output_kind, []
    is_chance = kind.activation != "none"
    for text in texts:
        name, _, number = str(text).rpartition("=")
        try:
            level = float(number)
        except ValueError:
            level = math.nan
        if not (0 < level < 1 if is_chance else abs(level) < 1e30) or not (
            name or kind.are_numbers or card.width == 2
        ):
            raise InvalidInput(
                "--keep-threshold takes a class and a probability between 0 and 1, such as fraud=0.2"
                if is_chance
                else "--keep-threshold takes a number, or an output and a number, such as price=1000"
            )
        if kind.are_numbers and not name:
            found.append((EVERY_OUTPUT, level))
        else:
            named = [name.strip() or card.titles[1]]
            found.append((int(class_numbers(named, card.titles, "--keep-threshold")[0]), level))
    return found


def _columns(names: Sequence[str], card: ModelCard) -> list[int]:
    """From the columns' names, or their numbers from 0 if they have no names."""
    kind = card.input_kind
    if not (len(card.labels) == 2 or card.output_kind.are_numbers) or not isinstance(kind, Tabular):
        raise InvalidInput("--monotone applies only to a model of a table with two classes, numbers or tags")
    places = {name: at for at, name in enumerate(kind.names or map(str, range(kind.size)))}
    try:
        return sorted({places[name] for name in cells.matched(list(map(str, names)), places)})
    except InvalidInput as error:
        raise InvalidInput(f"--monotone: {error}") from None
