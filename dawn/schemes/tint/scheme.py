"""The tint, as the gateway and the judge see it."""

from collections.abc import Mapping, Sequence

from dawn.filings import Claim
from dawn.outputs.labels import LabelMap
from dawn.schemes.court import has_made_marks
from dawn.schemes.evidence import Evidence, Recounted
from dawn.schemes.replay import Explanation, Replay
from dawn.schemes.scheme import Case, GatewayContext, Protection, Result, Scheme
from dawn.schemes.table_tests import WORDS
from dawn.schemes.tint import NAME, NUMBER, explanation, hearing, own_tint, recount
from dawn.schemes.tint.claim import TintClaim
from dawn.schemes.tint.serving import Tinting
from dawn.schemes.transcript import Recording
from dawn.verdict import Verdict


class Tint(Scheme):
    name, number = NAME, NUMBER
    claim_type: type[Claim] = TintClaim
    steps: Mapping[str, str] = hearing.STEPS
    words = WORDS

    def protection(self, site: GatewayContext) -> Protection | None:
        kept = site.kept(NAME)
        return Tinting(site, kept) if kept else None

    def hear(self, case: Case) -> Result:
        assert isinstance(case.opening, TintClaim)
        return hearing.hear(case.opening, case)

    def may_blame_gateway(self, case: Case, recording: Recording) -> bool:
        return has_made_marks(case.court, case.opening.first_mark_at)

    def join(self, case: Case, replay: Replay) -> None:
        if NAME in case.exhibits.more:
            own_tint.join(case, replay)

    def explain(self, recording: Recording, replay: Replay, readings: Sequence[LabelMap]) -> Explanation:
        return explanation.explain(recording, replay, readings)

    def recount(self, verdict: Verdict, evidence: Evidence) -> list[Recounted]:
        return recount.recount(verdict, evidence)
