"""A stranger's model and its tokenizer run in a process that is given nothing but the model and rows.

So a model that took over ONNX Runtime could lie about its scores, but could not write the finding.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, TooLarge, Unavailable
from dawn.inference import onnx_file
from dawn.inference.chat_model import Vocabulary
from dawn.inference.model import Model, hidden_layer
from dawn.inference.suspect import Suspect
from dawn.inference.suspect_file import SuspectFile
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.schemes.court import Loaded
from judge.isolation.calls import AnswerFields, fields_of
from judge.isolation.channel import Array, Blob, Call, Channel

T = TypeVar("T")
_Part = Literal["scores", "hidden", "tokens"]
_CHECK = "`dawn claim --check` says why"


class _Host:
    model: Loaded
    suspect: SuspectFile


@dataclass(frozen=True)
class Load(Call[_Host, None]):
    file: Blob
    card: ModelCard

    def answer(self, provider: _Host) -> None:
        if not self.card.is_chat:
            onnx_file.check_self_contained(self.file)
        provider.model = load(self.file, self.card)


@dataclass(frozen=True)
class Run(Call[_Host, Array]):
    part: _Part
    rows: Array

    def answer(self, provider: _Host) -> Array:
        model = provider.model
        run = {"scores": model.scores, "hidden": model.hidden, "tokens": model.tokenize}[self.part]
        if run is None:
            raise InvalidInput("the model's file holds no tokenizer")
        return run(self.rows)


@dataclass(frozen=True)
class OpenSuspect(Call[_Host, None]):
    file: Blob
    suspect: Suspect
    expected: OutputSpec
    sent: InputSpec | None

    def answer(self, provider: _Host) -> None:
        provider.suspect = SuspectFile(self.file, self.suspect, self.expected, self.sent)


@dataclass(frozen=True)
class AskSuspect(Call[_Host, AnswerFields]):
    row: Array

    def answer(self, provider: _Host) -> AnswerFields:
        return fields_of(provider.suspect(self.row[None]))


def load(file: bytes, card: ModelCard) -> Loaded:
    if card.is_chat:
        return Loaded(not_run, not_run, Vocabulary.of(file))
    model, layer = Model.of(file, card), card.mapping.layer or ""
    is_median = card.mapping.name == "median"
    return Loaded(
        model, hidden_layer(file, layer, card.output, card.input) if is_median else model, model.tokenize
    )


def not_run(rows: np.ndarray) -> np.ndarray:
    raise InvalidInput("a judge cannot run a chat model")


def serve(channel: Channel) -> None:
    host, calls = _Host(), list[type[Call[_Host, Any]]]([Load, Run, OpenSuspect, AskSuspect])
    while True:
        call = channel.receive(*calls)
        try:
            channel.answer(call, host)
        except InvalidInput as error:
            channel.send_error(error)
        except MemoryError:
            channel.send_error(InvalidInput("the model ran out of memory"))


class Hosted:
    """The rules' side of that process. The model has `seconds` for the whole case."""

    def __init__(self, channel: Channel, seconds: float) -> None:
        self._channel, self._limit, self._left = channel, seconds, seconds

    def load(self, file: bytes, card: ModelCard) -> Loaded:
        self._call(Load(file, card))
        return Loaded(
            partial(self._run, "scores"), partial(self._run, "hidden"), partial(self._run, "tokens")
        )

    def suspect(self, opened: OpenSuspect) -> Callable[[np.ndarray], Answers]:
        """A function that asks a suspect's file about a row. None of the process's own words get out."""

        def ask(row: np.ndarray) -> Answers:
            try:
                return Answers(*self._call(AskSuspect(row)))
            except InvalidInput:
                if self._left <= 0:
                    raise
                raise Unavailable(f"the file gave no answer to an input: {_CHECK}") from None

        try:
            self._call(opened)
        except InvalidInput:
            raise InvalidInput(f"the suspect's file cannot be run as it is described: {_CHECK}") from None
        return ask

    def _run(self, part: _Part, rows: np.ndarray) -> np.ndarray:
        try:
            return self._call(Run(part, rows))
        except InvalidInput as error:
            # The process has now seen secrets, so none of its own words may reach a verdict.
            if self._left <= 0:
                raise
            if "memory" in str(error):
                raise TooLarge("the model ran out of memory on the inputs of this case") from None
            raise InvalidInput("the model failed on the inputs of this case") from None

    def _call(self, call: Call[_Host, T]) -> T:
        started = time.monotonic()
        self._channel.send(call)
        if not self._channel.connection.poll(self._left):
            self._left = 0
            raise TooLarge(f"the model took more than {self._limit:g} s and was stopped")
        self._left = max(self._left - (time.monotonic() - started), 1e-3)
        return self._channel.reply_to(call)
