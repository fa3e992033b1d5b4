"""A retest: the inputs of a hearing go to the API again, and its answers are compared with those recorded.

It adds to the record and decides nothing, since the accused picks its moment and the model that answers.
It sends nothing that the API has not seen, so it spends no trigger or probe, and nobody is charged.
"""

import numpy as np

from dawn import inputs
from dawn.errors import Unavailable
from dawn.filings import Again
from dawn.outputs.answers import Answers
from dawn.outputs.embedding import unit
from dawn.schemes.court import Court, Terms
from dawn.schemes.transcript import VECTORS, Heard, Recording, Transcript
from dawn.verdict import Dialled, Finding, Retest
from judge.rules.hearing import described

_GIVE_UP = 8  # inputs in a row that went unanswered
_SAME = 0.02  # between two logarithms of a probability, or two unit vectors


def retest(asked: Again, recording: Recording, terms: Terms, court: Court) -> Finding:
    heard = recording.read(Transcript)
    suspect = heard.suspect.model_copy(update=asked.model_dump(exclude={"version"}, exclude_none=True))
    court.dial(suspect, heard.output, None if suspect.layout == "flat" else heard.input)
    kind, same, sent, failures, cause = inputs.of(heard.input), [], 0, 0, ""
    for at in np.random.default_rng(court.secret()).permutation(len(recording.rows)).tolist():
        try:
            sent += 1
            answer = court.ask(kind.prepared(recording.rows[at : at + 1], suspect.preparation)[0])
        except Unavailable as error:
            failures, cause = failures + 1, f"; the rest went unanswered: {error}"
            if failures == _GIVE_UP:
                break
            continue
        failures, vectors = 0, recording.more.get(VECTORS)
        same.append(
            _same_scores(heard.answers[at], answer) if vectors is None else _same_vector(vectors[at], answer)
        )
    found = Retest(recorded=len(recording.rows), answered=len(same), same=sum(same))
    return Finding(
        outcome="inconclusive",
        reason=f"of {found.recorded} recorded inputs the API answered {found.answered}, {found.same} as "
        f"before{cause}",
        grade=heard.grade,
        scheme=heard.scheme,
        suspect=Dialled(url=suspect.url, model=suspect.model, format=suspect.format),
        description=described(suspect, terms, "accused"),
        queries=sent,
        timeline=[heard.claimant],
        retest=found,
    )


def _same_scores(before: Heard, answer: Answers) -> bool:
    now = Heard.of(answer, 0)
    if before.names[:1] != now.names[:1] or (before.probabilities is None) != (now.probabilities is None):
        return False
    given = dict(zip(now.names, now.probabilities or (), strict=False))
    least = min(given.values(), default=0)  # the last places may have changed hands
    pairs = zip(before.names, before.probabilities or (), strict=False)
    return all(np.isclose(given.get(name, least), chance, _SAME, 1e-6) for name, chance in pairs)


def _same_vector(before: np.ndarray, answer: Answers) -> bool:
    now = unit(answer.scores)[0]
    return len(now) <= len(before) and bool(
        np.linalg.norm(before - np.pad(now, (0, len(before) - len(now)))) < _SAME
    )
