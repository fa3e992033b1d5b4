"""Ask a suspect as a hearing would, but from the claimant's machine, to find a wrong description for free."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

import numpy as np

from dawn import charges
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, Unavailable
from dawn.inference import http
from dawn.inference.formats.openai_chat import Question, Turn
from dawn.inference.suspect import Suspect
from dawn.inference.suspect_file import SuspectFile
from dawn.outputs import labels
from dawn.schemes import fit
from judge.dialler import Dialler

_LOW = 0.5  # agreement
_QUESTION = "What is a good way to learn a language?"


@dataclass(frozen=True)
class Found:
    queries: int
    fault: str = ""
    notes: list[str] = field(default_factory=list)


def check(
    suspect: Suspect,
    card: ModelCard,
    rows: np.ndarray,
    scores: np.ndarray,
    is_typical: bool,
    file: bytes | None = None,
) -> Found:
    """`scores` are the model's. Models agree only on typical inputs, so others show no order of labels."""
    sent, prepared = suspect.sent(card.input), card.input_kind.prepared(rows, suspect.preparation)
    if file is not None:
        opened = SuspectFile(file, suspect, card.answers, sent)
        answers, notes = [opened(row[None]) for row in prepared], [f"A verdict will name it {suspect.url}."]
    else:
        dialler = Dialler(suspect, lambda _: True, card.answers, 0, sent)
        try:
            answers, notes = [dialler.ask(row[None]) for row in prepared], _unless_public(suspect)
        except Unavailable as error:
            return Found(1, _with_complaint(error, dialler))
    usual = charges.for_usual_description()
    if (paid := charges.for_description(suspect, len(card.input_kind.names))) > usual:
        notes.append(f"This description costs {paid:.0f} bits, and a usual one {usual:.0f}.")
    if not card.labels:
        return Found(len(rows), notes=notes)
    given, expected, fixed = (
        [answer.names[answer.top[0]] for answer in answers],
        scores.argmax(axis=1),
        labels.fixed(card.labels),
    )
    mapping = fixed.get(suspect.label_matching) or labels.derive(given, expected.tolist())
    widths = {len(answer.names) for answer in answers if answer.scored and not suspect.wire.takes_files}
    if suspect.label_matching == "derived":  # a few answers cannot name every class
        mapping = dict.fromkeys(given, labels.UNMATCHED) | mapping

    def agreement(reading: labels.LabelMap) -> float:
        return float(np.mean([reading.get(name) for name in given] == expected))

    if misfit := fit.misfit(given, expected, mapping, card.labels, widths):
        fitting = [
            name for name, reading in fixed.items() if set(given) <= reading.keys() and reading is not mapping
        ]
        better = next(
            (name for name in fitting if not is_typical or agreement(fixed[name]) > _LOW), "derived"
        )
        hint = (
            ""
            if widths - {len(card.labels)} or len(set(given)) == 1 < len(set(expected))
            else f'; try labels = "{better}"'
        )
        return Found(len(rows), misfit + hint)
    if not is_typical:
        return Found(len(rows), notes=[*notes, "The order of its labels was not checked: give --sample."])
    notes.append(f"It agrees with your model on {agreement(mapping):.0%} of {len(rows)} inputs.")
    notes += ["That is low for a copy: check scale, layout and size."] * (agreement(mapping) < _LOW)
    return Found(len(rows), notes=notes)


def check_chat(suspect: Suspect, questions: list[Question], prompt_tokens: int) -> Found:
    """It asks one question of its own, in the form of a hearing's `questions`."""
    harmless = questions[0].model_copy(update={"messages": [Turn(role="user", content=_QUESTION)]})
    dialler = Dialler(suspect, lambda _: True, patience=0)
    try:
        answer = dialler.ask(harmless.as_row()[None])
    except Unavailable as error:
        return Found(1, _with_complaint(error, dialler))
    if not answer.scores.size:
        return Found(1, f"the answer holds no text within {harmless.max_tokens} tokens")
    most = (
        f"A hearing may send up to {len(questions):,} prompts, with about {prompt_tokens:,} tokens, and "
        f"ask for {len(questions) * harmless.max_tokens:,} tokens of answers. It stops once it has evidence."
    )
    return Found(1, notes=[most, *_unless_public(suspect)])


def _with_complaint(error: Unavailable, dialler: Dialler) -> str:
    """The inputs were harmless and the claimant's own, so it may see what the server said of them."""
    return f"{error}. The server said: {dialler.last_reply}" if dialler.last_reply else str(error)


def _unless_public(suspect: Suspect) -> list[str]:
    try:
        http.resolve(urlsplit(suspect.url).hostname or "", 0, http.public_only())
    except InvalidInput:
        return ["Its address is not public, so the judge dials it only if its operator allows that network."]
    return []
