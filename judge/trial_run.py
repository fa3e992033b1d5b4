"""Ask a suspect as a hearing would, but from the claimant's machine, to find a wrong description for free."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

import numpy as np

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, Unavailable
from dawn.inference import http
from dawn.inference.suspect import Suspect
from dawn.outputs import labels
from dawn.schemes import fit
from judge.dialler import Dialler

_LOW = 0.5  # agreement


@dataclass(frozen=True)
class Found:
    queries: int
    fault: str = ""
    notes: list[str] = field(default_factory=list)


def check(suspect: Suspect, card: ModelCard, rows: np.ndarray, scores: np.ndarray, is_typical: bool) -> Found:
    """`scores` are the model's. Models agree only on typical inputs, so others show no order of labels."""
    sent = None if suspect.layout == "flat" else card.input
    dialler = Dialler(suspect, lambda _: True, card.output_spec, 0, sent)
    try:
        answers = [dialler.ask(card.input_kind.prepared(row[None], suspect.preparation)) for row in rows]
    except Unavailable as error:
        return Found(1, str(error))
    notes = _unless_public(suspect)
    if card.embedding:
        return Found(len(rows), notes=notes)
    given, expected, fixed = (
        [each.names[each.top[0]] for each in answers],
        scores.argmax(axis=1),
        labels.fixed(card.labels),
    )
    mapping = fixed.get(suspect.label_matching) or labels.derive(given, expected.tolist())
    widths = {len(each.names) for each in answers if each.scored and not suspect.wire.takes_files}
    if suspect.label_matching == "derived":  # a few answers cannot name every class
        mapping = dict.fromkeys(given, labels.UNMATCHED) | mapping

    def agreement(reading: labels.LabelMap) -> float:
        return float(np.mean([reading.get(name) for name in given] == expected))

    if misfit := fit.misfit(given, expected, mapping, card.labels, widths):
        fitting = [name for name, each in fixed.items() if set(given) <= each.keys() and each is not mapping]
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


def _unless_public(suspect: Suspect) -> list[str]:
    try:
        http.resolve(urlsplit(suspect.url).hostname or "", 0, http.public_only())
    except InvalidInput:
        return ["Its address is not public, so the judge dials it only if its operator allows that network."]
    return []
