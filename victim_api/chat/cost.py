"""What the tint costs a chat model's clients."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from typing import Any

from dawn.errors import one_line
from dawn.schemes.chat.design import ChatTerms

_COLUMN = 52
_DRIFT = "If it writes quite unlike that one, a hearing finds less: then give --renew."


@dataclass(frozen=True)
class Example:
    prompt: str
    plain: str
    tinted: str


@dataclass(frozen=True)
class ChatCost:
    prompts: int
    tokens: int
    nats: float  # the mean KL divergence of a tinted token's distribution from the plain one
    likeliest_changed: float  # the share of steps at which another token becomes the likeliest
    open_tokens: float  # how many different tinted tokens the model was in doubt about
    plain_length: float | None = None  # the mean of tokens in an answer. None: only a server was asked.
    tinted_length: float | None = None
    examples: list[Example] = field(default_factory=list)

    def nats_at_any_temperature(self, terms: ChatTerms) -> float:
        """A low estimate. A greedy reseller shows the tint only where that changes the likeliest token.

        Such a change gains a shift of about √π strengths, and a tint costs half of the mean shift gained.
        """
        strength = math.hypot(terms.strength, terms.client_strength)
        return min(self.nats, self.likeliest_changed * strength * math.sqrt(math.pi) / 2)


def open_tokens(variances: Iterable[float]) -> float:
    """From the sum of p(1 - p) over the steps, for each tinted token. None counts as more than one."""
    return sum(min(variance, 1) for variance in variances)


@dataclass(frozen=True)
class ChatReport:
    terms: ChatTerms
    cost: ChatCost | None  # None: the owner's server gives no log-probabilities
    probes: int = 0
    left_out: int = 0  # probes that were too long, or may hold a link
    table_version: int | None = None  # if the version has the table of an earlier one
    is_weak: bool = False  # a hearing might not convict even a reseller

    def measures(self) -> dict[str, float]:
        return {"nats": self.cost.nats, "likeliest-changed": self.cost.likeliest_changed} if self.cost else {}

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {
            "strength": self.terms.strength,
            "client_strength": self.terms.client_strength,
        }
        facts |= {
            "probes": self.probes,
            "left_out": self.left_out,
            "is_weak": self.is_weak,
            "cost": self.cost and asdict(self.cost),
        }
        return facts | ({"table_version": self.table_version} if self.table_version else {})

    def lines(self) -> list[str]:
        lines = [f"It has the tint of version {self.table_version}. {_DRIFT}"] * bool(self.table_version)
        lines.append(f"The tint's strength is {self.terms.strength:g}.")
        if self.probes:
            lines[-1] += f" A hearing may show a suspect {self.probes:,} prompts."
        if self.left_out:
            lines.append(f"{self.left_out:,} more were left out, since they are too long or may hold a link.")
        if self.is_weak:
            lines.append(
                "They may be too few or too narrow for a hearing to decide: give more, with --renew."
            )
        if not (cost := self.cost):
            return [*lines, "Its cost was not measured, since the server gives no `top_logprobs`."]
        lines.append(
            f"On {cost.tokens:,} tokens of {cost.prompts} answers it costs {cost.nats:.3f} nats a token, and "
            f"changes the likeliest token at {cost.likeliest_changed:.1%} of the steps."
        )
        if cost.plain_length is None or cost.tinted_length is None:
            return [*lines, "That is estimated from the server's likeliest tokens, with practice signs."]
        lines.append(
            f"An answer has {cost.plain_length:.1f} tokens without it and {cost.tinted_length:.1f} with it, "
            f"where each was cut at {self.terms.answer_tokens}."
        )
        return lines + [line for example in cost.examples for line in _side_by_side(example)]


def _side_by_side(example: Example) -> list[str]:
    columns = (
        textwrap.wrap(f"{title}: {one_line(text, 300)}", _COLUMN)
        for title, text in (("Plain", example.plain), ("Tinted", example.tinted))
    )
    rows = (f"  {left:<{_COLUMN}} | {right}" for left, right in zip_longest(*columns, fillvalue=""))
    return ["", f"> {one_line(example.prompt, 2 * _COLUMN)}", *rows]
