"""The tint, as the gateway and the judge see it."""

from collections.abc import Mapping

from dawn.filings import Claim, Exhibits
from dawn.outputs.labels import LabelMap
from dawn.schemes.replay import Replay, Tally
from dawn.schemes.scheme import Case, Protection, Result, Site, Words
from dawn.schemes.tint import NAME, NUMBER, explanation, hearing, own_tint, vector_explanation
from dawn.schemes.tint.claim import TintClaim
from dawn.schemes.tint.serving import Tinting
from dawn.schemes.transcript import Recording


class Tint:
    name, number = NAME, NUMBER
    claim_type: type[Claim] = TintClaim
    steps: Mapping[str, str] = hearing.STEPS
    words = Words(
        titles={
            "design": "Tint on record",
            "recomputed": "Tint recomputed",
            "tinted": "The API follows the tint",
        },
        demonstrated="The claimant's service changed every answer faintly, in a secret pattern called a "
        "tint. The tested API follows that pattern far more than chance can explain.",
        not_demonstrated="The judge tested the API for the claimant's tint, which is a faint, secret pattern "
        "in every answer, and found too little.",
        tested="probes",
        sent="ordinary inputs that the claimant had fixed beforehand",
        everyone="the shared tint",
        naming="A client is named on a further pattern that, by the claimant's word, no other received.",
        meaning={
            "witnessed": "The judge drew the table, so the bound holds even against a dishonest claimant. "
            "A demonstrated claim shows that this API depends on the claimant's answers, at first or second "
            "hand. It shows no intent, and not that the whole model is a copy."
        },
    )

    def protection(self, site: Site) -> Protection | None:
        kept = site.kept(NAME)
        return Tinting(site, kept) if kept else None

    def hear(self, case: Case) -> Result:
        assert isinstance(case.opening, TintClaim)
        return hearing.hear(case.opening, case)

    def may_blame_gateway(self, exhibits: Exhibits, recording: Recording) -> bool:
        return bool(exhibits.records)

    def join(self, case: Case, replay: Replay) -> None:
        if NAME in case.exhibits.more:
            own_tint.join(case, replay)

    def tally(self, recording: Recording, replay: Replay, reading: LabelMap) -> Tally:
        if replay.vectors is not None:
            return vector_explanation.tally(recording, replay)
        return explanation.tally(recording, replay, reading)
