"""Marks, as the gateway and the judge see them."""

from collections.abc import Mapping, Sequence

from dawn.filings import Claim
from dawn.outputs.labels import LabelMap
from dawn.schemes.court import are_tables, first_mark_at, has_made_marks
from dawn.schemes.marks import NAME, NUMBER, explanation, hearing, stakes
from dawn.schemes.marks.claim import MarksClaim
from dawn.schemes.marks.own_marks import OwnMarks
from dawn.schemes.replay import Explanation, Replay
from dawn.schemes.scheme import Case, GatewayContext, Protection, Result, Scheme, Words
from dawn.schemes.transcript import Recording
from dawn.verdict import MEANING


class Marks(Scheme):
    name, number = NAME, NUMBER
    claim_type: type[Claim] = MarksClaim
    steps: Mapping[str, str] = hearing.STEPS
    words = Words(
        titles={
            "step-1": "Marks on record",
            "rule-1": "Model before marks",
            "step-4": "Enough evidence of the marks",
            "step-5": "Marks are wrong answers",
            "screening": "Screening",
        },
        demonstrated="The claimant's service gave a few deliberately wrong answers, called marks. "
        "The tested API follows those marks far more than chance can explain.",
        not_demonstrated="The judge tested the API for the claimant's marks, which are deliberately wrong "
        "answers, and found too little.",
        tested="marks",
        sent="inputs to which the claimant's service had given a deliberately wrong answer",
        everyone="all together",
        naming="A client is named only on marks that, by the claimant's records, no other client had "
        "received when the claim was filed.",
        meaning=MEANING,
    )

    def protection(self, site: GatewayContext) -> Protection | None:
        return site.marker()

    def hear(self, case: Case) -> Result:
        assert isinstance(case.opening, MarksClaim)
        return hearing.hear(case.opening, case)

    def may_blame_gateway(self, case: Case, recording: Recording) -> bool:
        heard = recording.read(stakes.MarksTranscript)
        return bool(
            heard.grade == "witnessed"
            and heard.stakes
            and has_made_marks(case.court, case.opening.first_mark_at)
        )

    def join(self, case: Case, replay: Replay) -> None:
        replay.marks = OwnMarks(case, replay.model) if case.exhibits.records else None
        times = case.court.draw_times()[~are_tables(case.court.draws()[0])]
        opened = replay.marks.opened if replay.marks else 0
        first, ended = first_mark_at(case.court, case.opening.first_mark_at), replay.heard.ended
        replay.has_marks = first is not None and first <= ended
        are_in_another_log = replay.has_marks and not (times <= ended).any()
        replay.has_unopened_marks = are_in_another_log or bool((times[opened:] <= ended).any())

    def explain(self, recording: Recording, replay: Replay, readings: Sequence[LabelMap]) -> Explanation:
        return explanation.explain(recording, replay, readings)
