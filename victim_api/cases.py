"""Bring a claim or a contest, and keep its verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dawn import filings, protocol, verdict
from dawn.errors import InvalidInput, NotFound
from dawn.filings import Exhibits, Opening
from dawn.inference import suspect_file
from dawn.service import files
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.verdict import Verdict
from victim_api import accusations, defence, publishing, recounts, registry, schemes
from victim_api.judge_client import JudgeClient, new_case
from victim_api.owner_scheme import Accusation, Naming, NothingToOpen, OwnerScheme, Party
from victim_api.registry import Registration


@dataclass(frozen=True)
class Filed:
    case: str
    version: int
    scheme: str
    lost: int  # draws that the witness holds and the gateway's database lacks


@dataclass(frozen=True)
class Decided:
    verdict: Verdict
    file: Path
    state: protocol.CaseState


def claims(
    home: Home,
    database: Database,
    accusation: Accusation,
    model: str | None = None,
    version: int | None = None,
    scheme: str | None = None,
) -> Iterator[Filed]:
    """A claim for each scheme of each version, newest first, filed when the caller asks for it.

    Versions that share a secret are heard once, with the version for which it was drawn.
    """
    party, scope = Party(home, database, JudgeClient(home)), accusation.scope
    planned: dict[tuple[str, int], tuple[OwnerScheme, Registration]] = {}
    for served in registry.versions(home, model, version)[::-1]:
        chosen = [schemes.named(scheme)] if scheme else schemes.OWNER_SCHEMES
        found = [(own, claimed) for own in chosen if (claimed := own.claimed_version(served, accusation))]
        if scope.clients:
            found.sort(key=lambda pair: not pair[0].can_name(party, pair[1], scope))
        planned |= {(own.name, claimed.version): (own, claimed) for own, claimed in found}

    lacking: NotFound | None = NotFound(
        "there is no tint and no trigger to claim with yet: see `dawn watermark status`"
    )
    for own, claimed in planned.values():
        try:
            ready = own.claim(party, claimed, accusation)
        except NothingToOpen as error:
            ready, lacking = None, lacking and error
        if ready:
            publishing.put_on_board(home, claimed)
            case, lacking = new_case(), None
            if ready.note:
                files.write(home.filings / f"{case}.json", ready.note.to_bytes())
            accused = (
                {suspect_file.EXHIBIT: np.frombuffer(accusation.file, np.uint8)} if accusation.file else {}
            )
            exhibits = replace(ready.exhibits, more=ready.exhibits.more | accused)
            document = ready.document
            if not own.is_served(claimed, registry.current(home, claimed.name)):
                document = document.model_copy(update={"is_unserved": True})
            party.judge.file(filings.pack(document, exhibits), claimed.commitment, case=case)
            yield Filed(case, claimed.version, own.name, ready.lost)
    if lacking:
        raise lacking


def contest(
    home: Home,
    database: Database,
    case: str,
    model: Path,
    name: str | None = None,
    version: int | None = None,
) -> str:
    """With a registration of the file, as the given `version` served it."""
    case, party = protocol.case_id(case), Party(home, database, JudgeClient(home))
    own = defence.registration_to_show(
        home, database, model, name, party.judge.contestable(case).grade, version
    )
    opening = Opening(**own.opening(with_key=False))
    exhibits = Exhibits(own.file(), b"", own.card.input_kind.empty())
    for scheme in schemes.OWNER_SCHEMES:
        opening, exhibits = scheme.add_to_contest(party, own, version, opening, exhibits)
    accusations.offer_proof(home, case, party.judge.account.address)
    return party.judge.file(filings.pack(opening, exhibits), own.commitment, case)


def await_verdict(home: Home, case: str, progress: Callable[[str], None] = lambda _: None) -> Decided:
    judge, case = JudgeClient(home), protocol.case_id(case)
    state = judge.wait(case, progress)
    assert state.verdict is not None
    decided, _ = verdict.verify(state.verdict, judge.identity.signing_key)
    if decided.case != case:
        raise InvalidInput("the judge sent the verdict of another case")
    file = home.verdicts / f"{case}.json"
    files.write(file, state.verdict.to_bytes())
    for signed in state.later or ():  # so that a list made offline knows of them
        later = verdict.verify(signed, judge.identity.signing_key)[0]
        files.write(home.verdicts / f"{later.case}.json", signed.to_bytes())
    recounts.keep_answers_if_offered(home, decided)
    return Decided(decided, file, state)


def naming(home: Home, database: Database, decided: Verdict) -> Naming:
    """Empty unless this home brought the claim."""
    for version in registry.every(home):
        if version.commitment.hex() == decided.model:
            scheme = schemes.named(decided.scheme or filings.FIRST_SCHEME)
            return scheme.naming(Party(home, database, JudgeClient(home)), version, decided)
    return Naming()
