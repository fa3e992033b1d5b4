"""The accused's answers to a verdict, short of a contest, and whether a contest could succeed."""

from pathlib import Path

from dawn import protocol
from dawn.errors import InvalidInput, NotFound
from dawn.filings import Again
from dawn.messages import Message
from dawn.pages import utc
from dawn.service.database import Database
from dawn.service.home import Home
from ledger.board import Board
from victim_api import accusations, registry
from victim_api.judge_client import JudgeClient
from victim_api.marks import exhibits

_INSTEAD = (
    "A lost contest adds a second verdict against you. You can still use `dawn statement` and `dawn retest`."
)
_ANSWERS = "gives the answers recorded at the hearing"


class Prospect(Message):
    can_succeed: bool | None  # None: the judge is too old to say
    is_registered: bool = True
    reason: str


def state(home: Home, case: str, text: str) -> None:
    _as_accused(home, case := protocol.case_id(case)).state(case, text)


def retest(home: Home, case: str, asked: Again) -> str:
    return _as_accused(home, case := protocol.case_id(case)).ask_retest(asked.to_bytes(), case)


def _as_accused(home: Home, case: str) -> JudgeClient:
    if not (judge := JudgeClient(home)).can(protocol.RESPONSES):
        raise InvalidInput("this judge takes no statements or retests: ask its operator to upgrade it")
    accusations.offer_proof(home, case, judge.account.address)
    return judge


def prospect(home: Home, database: Database, case: str, file: Path | None, name: str | None) -> Prospect:
    """By the contest's rules that need no recording. Without a file, for the home's oldest model."""
    judge, case = JudgeClient(home), protocol.case_id(case)
    terms = judge.contestable(case) if judge.can(protocol.RESPONSES) else None
    before = f" before {utc(terms.claimant.timestamp)}" if terms else " before the claimant did"
    try:
        own = registry.of_file(home, file, name) if file else registry.versions(home, name)[0]
    except NotFound:
        if file is None and any(registry.every(home)):
            raise
        reason = (
            f"A contest cannot succeed from here: {file or 'a model'} is not registered in "
            f"{home.path}. If you "
            f"registered it{before}, use that --home. Registering now helps only with a seed from which the "
            "claimant's model grew too. You can still use `dawn statement` and `dawn retest`."
        )
        return Prospect(can_succeed=False, is_registered=False, reason=reason)
    if terms is None:
        return Prospect(
            can_succeed=None, reason="This judge is too old to say whether a contest can succeed."
        )
    board = Board.of(home)
    if (entry := board.model(own.stored.owner, own.commitment, board.confirmed_block().number)) is None:
        reason = "A contest cannot succeed yet: the board has not confirmed your model."
        return Prospect(can_succeed=False, reason=reason)
    if entry.order < terms.claimant.order:
        reason = f"A contest can succeed: you registered first. It will, if {own.name} {_ANSWERS}"
        return Prospect(can_succeed=True, reason=f"{reason}, unless it grew from the claimant's seed.")
    with database.read() as db:
        has_marks = terms.grade == "witnessed" and "witnessed" in exhibits.grades(db, own)
    ways = ["the claimant's model grew from your seed"] * bool(own.stored.seed)
    ways += ["your own gateway's marks caused the finding"] * has_marks
    late = f"you did not register {own.name}{before}"
    if ways:
        reason = (
            f"A contest can succeed only if {' or '.join(ways)}, and your model {_ANSWERS}, since {late}."
        )
        return Prospect(can_succeed=True, reason=reason)
    return Prospect(
        can_succeed=False, reason=f"A contest cannot succeed: {late}, and it has no seed or marks. {_INSTEAD}"
    )
