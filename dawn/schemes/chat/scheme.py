"""The tint for chat models, as the judge sees it. Servers apply it while they decode, with `serving`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dawn import bundles
from dawn.filings import Claim
from dawn.inference.chat_model import Vocabulary
from dawn.inference.suspect import Suspect
from dawn.schemes import drawn
from dawn.schemes.chat import NAME, NUMBER, directions, hearing, probing, retest
from dawn.schemes.chat.design import ChatDesign
from dawn.schemes.chat.probing import Collected
from dawn.schemes.chat.table import counted_on
from dawn.schemes.court import LOGGED, Court
from dawn.schemes.evidence import Evidence, Recounted
from dawn.schemes.scheme import Case, Result, Scheme
from dawn.schemes.table_tests import WORDS
from dawn.schemes.transcript import Recording
from dawn.verdict import Retest, Verdict


class Chat(Scheme):
    name, number = NAME, NUMBER
    claim_type: type[Claim] = hearing.ChatClaim
    steps: Mapping[str, str] = hearing.STEPS
    words = replace(
        WORDS,
        demonstrated="The claimant's chat model leaned faintly towards some words and away from others, in a "
        "secret pattern called a tint. The tested API's text follows that pattern far more than chance can "
        "explain.",
        not_demonstrated="The judge tested the API's text for the claimant's tint, which is a faint, secret "
        "pattern in the choice of words, and found too little.",
        tested="prompts",
        sent="ordinary questions that the claimant had fixed beforehand",
        not_proved=(
            "That anyone trained on the claimant's API. Its text may have reached the web, and a model from "
            "there.",
            "That the pattern lies in the model. An API with a memory or a cache can be fed by the claimant.",
        ),
        no_contest="The judge cannot run a chat model, so it cannot decide a contest of this verdict. A "
        "retest counts the evidence again under a key of the accused's own, and a statement can say where "
        "the training text came from.",
    )

    def hear(self, case: Case) -> Result:
        assert isinstance(case.opening, hearing.ChatClaim)
        return hearing.hear(case.opening, case)

    def retest(self, suspect: Suspect, recording: Recording, court: Court) -> tuple[Retest, int, str]:
        return retest.again(suspect, recording, court)

    def recount(self, verdict: Verdict, evidence: Evidence) -> list[Recounted]:
        design, tokenize = ChatDesign.unpack(evidence.design, evidence.card), Vocabulary.of(evidence.model)
        collected, arrays = bundles.unpack(evidence.answers, Collected, "the hearing's answers")
        logged = np.frombuffer(arrays["draws"].tobytes(), LOGGED)
        content = drawn.digest(evidence.design)
        root = drawn.open_root(content, evidence.party, evidence.commitment, evidence.salt, logged)
        curves: dict[str | None, list[float]] = {log.client: [] for log in verdict.logs}
        for size in probing.looks(len(design.probes)):
            logs = [log for log in verdict.logs if size <= log.tested]
            if logs and any(text is not None for text in collected.answers[:size]):
                residuals = directions.residuals(design, collected.look(design, tokenize, size))
                for log in logs:
                    table = root.of_client(bytes.fromhex(log.client)) if log.client else root.shared
                    curves[log.client].append(counted_on(residuals, table.seed).bits - log.charge)
        return [
            Recounted(log.client, log.bits, max(curves[log.client], default=-log.charge))
            for log in verdict.logs
        ]
