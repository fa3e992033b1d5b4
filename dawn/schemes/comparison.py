"""Put a hearing's inputs to the API again, and compare its answers with those recorded."""

import numpy as np

from dawn import inputs, outputs
from dawn.inference.suspect import Suspect
from dawn.outputs.answers import Answers
from dawn.schemes.asking import Asker
from dawn.schemes.court import Court
from dawn.schemes.transcript import VECTORS, Heard, Recording, Transcript
from dawn.verdict import Retest

_SAME = 0.02  # between two logarithms of a probability, or of other answers' spread


def ask_again(suspect: Suspect, recording: Recording, court: Court) -> tuple[Retest, int, str]:
    heard = recording.read(Transcript)
    court.dial(suspect, heard.output, suspect.sent(heard.input))
    kind, asker = inputs.of(heard.input), Asker(court)
    vectors = recording.more.get(VECTORS)
    spread = 1.0 if vectors is None else outputs.of(heard.output).spread(vectors)
    order = np.random.default_rng(court.secret()).permutation(len(recording.rows)).tolist()
    replies = asker.each(order, lambda at: kind.prepared(recording.rows[at : at + 1], suspect.preparation)[0])
    same = [
        _same_scores(heard.answers[at], asked.answer)
        if vectors is None
        else _same_vector(heard, vectors[at], asked.answer, spread)
        for at, asked in zip(order, replies, strict=False)
        if asked.answer
    ]
    return Retest(recorded=len(recording.rows), answered=len(same), same=sum(same)), asker.sent, asker.cause


def _same_scores(before: Heard, answer: Answers) -> bool:
    now = Heard.of(answer, 0)
    if before.names[:1] != now.names[:1] or (before.probabilities is None) != (now.probabilities is None):
        return False
    given = dict(zip(now.names, now.probabilities or (), strict=False))
    least = min(given.values(), default=0)  # the last places may have changed hands
    pairs = zip(before.names, before.probabilities or (), strict=False)
    return all(np.isclose(given.get(name, least), chance, _SAME, 1e-6) for name, chance in pairs)


def _same_vector(heard: Transcript, before: np.ndarray, answer: Answers, spread: float) -> bool:
    now = heard.as_recorded(answer.scores, len(before))[0]
    return answer.scores.shape[1] <= len(before) and bool(np.linalg.norm(before - now) < _SAME * spread)
