"""Tell the accused of a verdict, and find out whether a party speaks for the API.

A reply to a notice shows only that a server took it. The window to contest runs from when the accused is
known to have it: it proves control, or the operator records having served it.
"""

import time
from contextlib import suppress
from urllib.parse import urlsplit

from dawn import envelopes, protocol
from dawn.errors import DawnError, InvalidInput
from dawn.inference import http
from dawn.verdict import Verdict
from judge.docket import Docket
from judge.parts import Parts

_SECONDS = 10


def post_due(parts: Parts) -> None:
    for case in parts.docket.take_due_notices():
        decided = parts.docket.verdict(case, parts.identity.signing_key)[0]
        assert decided.suspect and decided.contest_until
        if decided.suspect.is_file:  # there is nobody to tell
            parts.docket.end_notices(case)
            continue
        notice = protocol.Notice(
            case=case,
            url=decided.suspect.url,
            model=decided.suspect.model,
            page=parts.links.of(parts.docket.get(case), "other"),
            contest_until=decided.contest_until,
        )
        signed = envelopes.sign(parts.keys.signing, protocol.NOTICE, notice.to_bytes()).to_bytes()
        # The link is also where an access log shows it, since few servers know this route.
        agent = f"dawn-judge (a verdict concerns this API: {notice.page})"
        headers = {"Content-Type": "application/json", "User-Agent": agent}
        with suppress(DawnError):
            target = _origin(decided) + protocol.NOTICE_PATH + case
            if http.request("POST", target, signed, headers, _SECONDS, parts.settings.policy).status < 429:
                parts.docket.end_notices(case)


def accept_control(parts: Parts, case: str, party: str, is_paid_for: bool = False) -> bool:
    """Whether the API's origin names this party. If so, it has notice."""
    decided = parts.docket.verdict(case, parts.identity.signing_key)[0]
    if decided.suspect and decided.suspect.is_file:
        return False
    target, proof = _origin(decided) + protocol.CONTROL_PATH + case, protocol.proof_of_control(case, party)
    proved = parts.control_checks.serves(target, proof.encode(), is_paid_for)
    if proved and party != parts.docket.get(case).party:
        with suppress(InvalidInput):  # the window closed while the contest waited
            record(parts.docket, decided)
    return proved


def record(docket: Docket, decided: Verdict) -> int:
    """The accused has notice as of now. Returns the end of its window."""
    days = decided.contest_days  # rules 1 gave a fixed date
    return docket.shorten_window(decided.case, float("inf") if days is None else time.time() + days * 86_400)


def _origin(decided: Verdict) -> str:
    assert decided.suspect is not None
    return "{0.scheme}://{0.netloc}".format(urlsplit(decided.suspect.url))
