"""Keep the answers of a hearing on a tint, and gather the evidence from which its bits are counted again."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from dawn import bundles, filings, sealing
from dawn.errors import NotFound, Unavailable
from dawn.filings import Exhibits, Opening
from dawn.schemes.evidence import ANSWERS, digests_of
from dawn.service import files
from dawn.service.home import Home
from dawn.verdict import Verdict
from victim_api import registry
from victim_api.judge_client import JudgeClient
from victim_api.registry import Registration


def keep_answers(home: Home, verdict: Verdict) -> Path:
    """Fetch them from the judge, unless the home has them."""
    if not (path := home.verdicts / f"{verdict.case}.answers").exists():
        own = _claimed_with(home, verdict)
        context = sealing.context(sealing.ANSWERS, verdict.case, own.stored.owner)
        sealed = JudgeClient(home).answers(verdict.case)
        files.write(path, sealing.unseal(sealed, sealing.unwrap(sealed, own.answers_key, context)))
    return path


def keep_answers_if_offered(home: Home, verdict: Verdict) -> None:
    if verdict.digests:
        with suppress(NotFound, Unavailable):  # only the claimant gets them, and a recount asks again
            keep_answers(home, verdict)


def evidence(home: Home, verdict: Verdict) -> bytes:
    """All that a recount reads. It gives the model and its tables away, but not the key of its marks."""
    digests_of(verdict)
    own, answers = _claimed_with(home, verdict), keep_answers(home, verdict).read_bytes()
    design = bundles.split(own.kept(name := verdict.scheme or "") or b"", "the tint's file")[1]["design"]
    shown = {name: design, ANSWERS: np.frombuffer(answers, np.uint8)}
    opening = Opening(card=own.stored.card, salt=own.stored.salt)
    return filings.pack(opening, Exhibits(own.file(), b"", own.card.input_kind.empty(), shown))


def _claimed_with(home: Home, verdict: Verdict) -> Registration:
    for registration in registry.every(home):
        if registration.commitment.hex() == verdict.model:
            return registration
    raise NotFound(f"this claim was not brought from {home.path}: give the claimant's --evidence")
