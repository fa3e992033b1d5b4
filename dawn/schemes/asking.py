"""Send inputs to the suspect, each in a request of its own, until it seems to have stopped answering."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from dawn import limits
from dawn.errors import Unavailable
from dawn.outputs.answers import Answers
from dawn.schemes.court import Asked, Court

T = TypeVar("T")
_GIVE_UP = 8  # inputs in a row that went unanswered
_ROWS = 250  # that are handed to the court at once
_BYTES = 16 * limits.MIB


class Asker:
    """The court must have dialled the suspect."""

    def __init__(self, court: Court, fault_of: Callable[[Answers], str | None] = lambda _: None) -> None:
        """An answer in which `fault_of` finds a fault is missing."""
        self._court, self._fault_of = court, fault_of
        self.sent = self.failures = 0
        self.cause = ""  # why the last input went unanswered

    @property
    def has_given_up(self) -> bool:
        return self.failures >= _GIVE_UP

    def one(self, row: np.ndarray) -> Answers | None:
        """While no other request is under way."""
        try:
            return self._noted(Asked(self._court.now(), self._court.ask(row))).answer
        except Unavailable as error:
            return self._noted(Asked(self._court.now(), None, str(error))).answer

    def each(self, inputs: Sequence[T], as_row: Callable[[T], np.ndarray]) -> Iterator[Asked]:
        """For a prefix of the inputs. Requests overlap, so the claimant must not have picked these inputs.

        A server may batch requests that arrive together, and an answer can depend on its batch.
        """
        done, ready = 0, list[np.ndarray]()
        while done < len(inputs) and not self.has_given_up:
            ready = ready or [as_row(inputs[done])]
            most = max(1, min(_ROWS, _BYTES // max(1, ready[0].nbytes)))
            ready += map(as_row, inputs[done + len(ready) : done + most])
            asked = self._court.ask_several(ready)
            done, ready = done + len(asked), ready[len(asked) :]
            yield from map(self._noted, asked)

    def _noted(self, asked: Asked) -> Asked:
        self.sent += 1
        if asked.answer and (fault := self._fault_of(asked.answer)):
            asked = Asked(asked.at, None, fault)
        self.failures, self.cause = (0, self.cause) if asked.answer else (self.failures + 1, asked.cause)
        return asked
