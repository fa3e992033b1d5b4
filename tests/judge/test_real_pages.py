"""The page of every kind of real finding must give the facts that decided it."""

import re
import time

import pytest

from attacks.simulation import SUSPECT, SimulatedCourt
from dawn import envelopes, verdict
from dawn.verdict import Verdict
from judge.pages import documents
from judge.pages.record import File, Record
from judge.rules.meaning import meaning
from tests.judge import findings
from tests.judge.browsing import fits
from tests.judge.cases import theft
from tests.judge.test_wording import JUDGE, KEY

pytestmark = pytest.mark.slow


def file_of(finding, filer):
    now, is_won = int(time.time()), finding.outcome == "demonstrated"
    decided = Verdict(
        **dict(finding),
        case="d" * 32,
        contests=None if finding.control is None else {"case": "c" * 32, "digest": "2" * 64},
        model=filer.commitment.hex(),
        threshold=64,
        test="betting",
        meaning=meaning(finding, False),
        board={"chain_id": 1, "contract": JUDGE.contract, "number": 9, "hash": "4" * 64},
        isolation="landlock+seccomp",
        measurement="5" * 64,
        issued=now,
        contest_until=now + 365 * 86_400 if is_won else None,
        contest_days=30 if is_won else None,
        rules=verdict.RULES,
    )
    record = Record(as_of=now, board="recorded", block=9, judge_asked=True)
    return File(envelopes.sign(KEY, verdict.KIND, decided.to_bytes()), JUDGE, record)


@pytest.mark.parametrize(("scheme", "grade"), findings.KINDS)
def test_each_page_says_who_claimed_what_and_why_it_ended_so(page, scheme, grade):
    seen = set()
    for finding, filer in findings.of(scheme, grade):
        party = {None: "claimant", True: "accused", False: "stranger"}[finding.control]
        page.set_content(documents.page_of(file_of(finding, filer), False))
        fits(page, f"{scheme} {grade} {finding.outcome} {party}")
        text, facts = page.inner_text("main"), page.inner_text("dl >> nth=0")
        seen.add((finding.outcome, party))
        assert finding.outcome.replace("-", " ") in page.inner_text("h1")
        assert finding.timeline[0].sender in facts and finding.suspect.url in facts
        assert ("answers depend on the claimant's. " in page.inner_text(".lead")) == (
            finding.outcome == "demonstrated" or (finding.outcome, party) == ("inconclusive", "claimant")
        )
        if finding.outcome == "not-demonstrated":
            assert f"{finding.bits:.1f} bits" in facts
        elif finding.outcome != "demonstrated":
            assert (
                finding.reason[-25:].replace(
                    "the accused", "the challenger" if party == "stranger" else "the accused"
                )
                in facts
            )
        if party == "stranger":
            assert "did not prove that it runs" in facts and not re.search("[Tt]he accused|Accused", text)
        assert not re.search(r"-\d[\d.]*(%| standard)|softened|nan\b|\.\.|\s[,.]", text)
        assert page.locator("svg circle").count() == sum(count > 0 for count, _ in finding.curve)
        assert not page.locator("polyline").count()
    claims = {
        (outcome, "claimant") for outcome in ("demonstrated", "not-demonstrated", "inconclusive", "rejected")
    }
    if grade == "witnessed" and scheme != "chat":
        assert {(outcome, "accused") for outcome in ("upheld", "overturned", "inconclusive")} < seen
    assert claims < seen and {party for _, party in seen} == {"claimant", "accused", "stranger"}


@pytest.mark.parametrize(("step", "outcome"), [(4, "inconclusive"), (0, "not-demonstrated")])
def test_a_page_says_when_the_claimant_withheld_marks(page, step, outcome):
    court = SimulatedCourt(0)
    case = theft(court, 120, owner=court.register(findings.digit_model(0), mapping=findings.ROBUST))
    opened = slice(None, None, step) if step else slice(100)
    claim = case.owner.witnessed(SUSPECT, case.records[opened], case.rows[opened])
    finding = court.hear(case.owner, claim, case.api if step else court.model(findings.digit_model(1)))[0]
    page.set_content(documents.page_of(file_of(finding, case.owner), False))
    fits(page, f"withheld {outcome}")
    text = page.inner_text("dl >> nth=0")
    assert finding.outcome == outcome and f"{120 - len(case.rows[opened])} of its 120 marks" in text
