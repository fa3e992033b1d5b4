"""Every state of a verdict, as a page and in a terminal: each sentence must be true of that state."""

import html
import re
from itertools import product
from pathlib import Path

import pytest

from dawn import envelopes, verdict
from dawn.protocol import Identity
from dawn.service import files
from dawn.verdict import Altered, AnotherJudges, NotAVerdict, Verdict
from dawn_cli import findings
from judge.keys import Keys
from judge.pages import documents, saved, wording
from judge.pages.record import File, Record
from judge.rules.meaning import meaning

KEY = Keys.in_memory().signing
JUDGE = files.read(Path(__file__).parents[1] / "formats/v1/court/judge.json", Identity).model_copy(
    update={"signing_key": KEY.public_key().public_bytes_raw().hex()}
)
CLAIM, NOW = "c" * 32, 1_800_000_000
ENTRY = {
    "sender": JUDGE.address,
    "commitment": "1" * 64,
    "order": 1,
    "block": 5,
    "timestamp": NOW - 999,
    "count": 1,
}
KINDS = [("claim", each) for each in ("demonstrated", "not-demonstrated", "inconclusive", "rejected")]
KINDS += [("contest", each) for each in ("upheld", "overturned", "inconclusive", "rejected")] + [
    ("retest", "inconclusive")
]
GRADES = [("marks", "witnessed"), ("marks", "self-attested"), ("tint", "witnessed"), (None, None)]
CONTESTS = ("none", "closed", "failed", "won", "won on the board")
BOARDS = ("unasked", "unreachable", "pending", "recorded", "absent", "contradicted")


def signed(kind, outcome, scheme, grade, case=CLAIM, marks_repeated=True):
    won, is_heard = outcome == "demonstrated", kind == "claim" and outcome != "rejected" and grade
    fields = {
        "outcome": outcome,
        "reason": "its cause",
        "grade": grade,
        "scheme": scheme,
        "timeline": [ENTRY | {"kind": "model"}],
    }
    if is_heard:
        log = {
            "state": "demonstrated" if won else "exhausted",
            "length": 90,
            "tested": 30 if won else 90,
            "unopened": 0,
        }
        fields |= {
            "bits": (bits := 64.4 if won else 3.0),
            "logs": [log | {"charge": 9, "bits": bits}],
            "curve": [(0, -9), (30, bits)],
        }
        paper = {"triggers": 30, "tolerance": 0.5, "chance_bits": 1, "below_tolerance": marks_repeated}
        fields |= (
            {"effect": {"z": 12, "view": "scores"}}
            if scheme == "tint"
            else {"paper": paper | {"error_rate": 0.9 - 0.8 * marks_repeated}}
        )
    fields |= {"retest": {"recorded": 9, "answered": 9, "same": 4}} if kind == "retest" else {}
    made = Verdict(
        **fields,
        case=case if kind == "claim" or case != CLAIM else "d" * 32,
        contests=None if kind == "claim" else {"case": CLAIM, "digest": "2" * 64},
        model="3" * 64,
        threshold=64,
        test="betting",
        meaning=meaning(verdict.Finding(**fields), False),
        board={"chain_id": 1, "contract": JUDGE.contract, "number": 9, "hash": "4" * 64},
        isolation="landlock",
        measurement="5" * 64,
        issued=NOW - 99,
        contest_until=NOW + 99 if won else None,
        rules=3,
    )
    return envelopes.sign(KEY, verdict.KIND, made.to_bytes())


def states():
    for (kind, outcome), (scheme, grade), contest, board in product(KINDS, GRADES, CONTESTS, BOARDS):
        if (grade or outcome in ("rejected", "inconclusive")) and (
            contest == "none" or kind != "claim" or outcome == "demonstrated"
        ):
            yield kind, outcome, scheme, grade, contest, board


def file_of(kind, outcome, scheme, grade, contest, board, marks_repeated=True):
    later = {"failed": "upheld", "won": "overturned"}.get(contest)
    record = Record(
        as_of=NOW + 1000 * (contest == "closed"),
        board=board,
        block=7,
        overturned_on_board=contest == "won on the board",
        later=[signed("contest", later, scheme, grade or "witnessed", "e" * 32)] if later else [],
    )
    return File(signed(kind, outcome, scheme, grade, marks_repeated=marks_repeated), JUDGE, record)


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style.*</style>|<[^>]+>", " ", page, flags=re.S)).split())


def rules(kind, outcome, scheme, grade, contest, board):
    """Words, and whether they are true. Those in the first table must then appear; the others only may."""
    fell = contest.startswith("won") or outcome == "overturned"
    against = outcome in ("demonstrated", "upheld") and not fell
    proved = against and kind == "claim"
    exact = {
        "claim is demonstrated|far more than chance": proved,
        "no longer stands": fell and outcome in ("demonstrated", "upheld", "overturned"),
        "case is closed": fell,
        "at most once in 18 billion billion": proved,
        "even if the claimant is dishonest": proved and grade == "witnessed",
        "can forge one": against and grade == "self-attested",
        "can contest this verdict": proved and contest != "closed",
        "time to contest ended": proved and contest == "closed",
        "/accused/": proved,
        "no narrow win": proved,
        "found too little": outcome == "not-demonstrated",
        "do not rely on it": board == "contradicted",
        "changes no verdict": kind == "retest",
    }
    allowed = {
        "A demonstrated claim shows|2\\^|does not count|paper's test asks": False,
        "reached the bar|counts marks that show only": proved,
        "too few of them|fell short": not proved,
        "still stands\\.? This judge|not been overturned": against and board == "recorded",
        "claim is upheld": outcome == "upheld" and not fell,
        "is unchanged\\. Its page": kind != "claim" and not fell,
        "(was|been|is|but|and) overturned(?! as of| since)": fell,
        "It is on the public board": board == "recorded",
        "is recording it": board == "pending",
        "not on the public board|not borne out": board in ("absent", "contradicted"),
        "could not be reached": board == "unreachable",
        "\\btint\\b|probes": scheme == "tint",
        "given a deliberately wrong answer": scheme != "tint",
        "test could not show|so no API was judged": kind == "claim"
        and outcome in ("inconclusive", "rejected"),
        "Nothing is asked of": kind == "claim" and outcome != "demonstrated",
    }
    return exact, allowed


def test_no_sentence_contradicts_the_state():
    seen = set()
    for number, state in enumerate(states()):
        file, (exact, allowed) = file_of(*state, marks_repeated=number // 3 % 2 == 0), rules(*state)
        page, checked = (
            text_of(documents.page_of(file, True, template, genuine=saved.Genuine(file.envelope)))
            for template in ("verdict", "checked")
        )
        terminal = " ".join([wording.Account(file).headline, *findings.described(file, {})])
        for text in (page, checked, terminal):
            found = {words for words in exact | allowed if re.search(words, text)}
            assert {words: words in found for words in exact} == {w: bool(t) for w, t in exact.items()}, state
            assert not [words for words in found & allowed.keys() if not allowed[words]], state
            seen |= found
        assert ("A demonstrated claim shows" in file.verdict.meaning) <= (state[1] == "demonstrated")
    assert len((exact | allowed).keys() - seen) == 1  # so every pattern but the forbidden one can match


@pytest.mark.parametrize(
    ("bits", "words"),
    [
        (1, "2"),
        (10, "1,024"),
        (20, "1 million"),
        (40, "1 thousand billion"),
        (1024, "a number with 309 digits"),
    ],
)
def test_the_odds_are_rounded_down(bits, words):
    assert wording.one_in(bits) == words


FILE = file_of("claim", "not-demonstrated", "tint", "witnessed", "none", "recorded")
PAGE, SIGNED = documents.page_of(FILE, False), FILE.envelope.to_bytes().decode()


@pytest.mark.parametrize(
    "text",
    [
        SIGNED.replace('"keyid":"', '"keyid":"0'),
        SIGNED.replace('"keyid"', '"note":"guilty","keyid"'),
        SIGNED.replace("{", '{"outcome":"demonstrated",', 1),
        SIGNED.replace("{", '{"payload":"e30=",', 1),
        SIGNED.replace('"payload":"', '"payload":"!!'),
        SIGNED.replace("}]", '},{"sig":"AAAA"}]'),
        PAGE + '<a href="data:application/json;base64,e30=">',
    ],
    ids=range(7),
)
def test_any_change_beside_the_signature_is_found(text):
    with pytest.raises(Altered):
        saved.check(text.encode(), JUDGE)


def test_a_file_is_genuine_however_it_was_saved():
    for text in (SIGNED, "\ufeff" + FILE.envelope.model_dump_json(indent=2).replace("\n", "\r\n")):
        found = saved.check(text.encode(), JUDGE)
        assert (found.envelope, found.subject, found.caveat) == (FILE.envelope, "Genuine", "")


@pytest.mark.parametrize("has_note", [True, False])
def test_no_page_is_called_genuine_and_its_verdict_is_shown_afresh(has_note):
    edited = PAGE.replace("is not demonstrated", "is demonstrated")
    edited = edited if has_note else re.sub('<meta name="dawn-made"[^>]*>', "", edited)
    found = saved.check(edited.encode("cp1252", "replace"), JUDGE)
    shown = text_of(
        documents.page_of(File(found.envelope, JUDGE, FILE.record), True, "checked", genuine=found)
    )
    assert found.envelope == FILE.envelope and "Genuine" not in shown and saved.UNCHECKED in shown
    assert "is not demonstrated" in shown and "is demonstrated" not in shown


def test_a_pdf_and_another_judges_verdict_are_not_called_altered():
    with pytest.raises(NotAVerdict, match="PDF"):
        saved.check(b"%PDF-1.7\n\xff\xfe", JUDGE)
    other = JUDGE.model_copy(
        update={"signing_key": Keys.in_memory().signing.public_key().public_bytes_raw().hex()}
    )
    for text in (SIGNED, PAGE):
        with pytest.raises(AnotherJudges):
            saved.check(text.encode(), other)
