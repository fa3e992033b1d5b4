"""The accused's answers to a verdict, short of a contest, and whether a contest could succeed."""

from pathlib import Path

from dawn import protocol
from dawn.errors import InvalidInput, NotFound
from dawn.filings import FIRST_SCHEME, Again
from dawn.messages import Message
from dawn.pages import utc
from dawn.schemes import registry as schemes
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.verdict import Grade
from victim_api import accusations, registry
from victim_api.judge_client import JudgeClient
from victim_api.marks import exhibits
from victim_api.registry import Registration

_INSTEAD = (
    "A lost contest adds a second verdict against you. You can still use `dawn statement` and `dawn retest`."
)
_ANSWERS = "gives the answers recorded at the hearing"
_FIRST_AGAINST_A_TINT = (
    "A contest can succeed only if your own gateway's marks caused the finding, or if the model that you "
    "registered first both gives the recorded answers and already carried the claimant's tint."
)
_NO_AGE = "A model that carries a self-drawn tint is younger than that tint, whoever registered first."
_AGAINST_SELF_DRAWN = {  # by whether the accused's gateway has made marks
    True: f"A contest can succeed only if your own gateway's marks caused the finding. {_NO_AGE}",
    False: f"A contest cannot succeed, since your gateway has made no marks. {_NO_AGE} {_INSTEAD}",
}


class Prospect(Message):
    can_succeed: bool
    is_registered: bool = True
    reason: str

    def require(self, anyway: bool) -> None:
        """A contest that cannot succeed needs its filer's word."""
        if not self.is_registered:
            raise InvalidInput(self.reason)
        if not (self.can_succeed or anyway):
            raise InvalidInput(f"{self.reason} To file it all the same, give --anyway.")


def state(home: Home, case: str, text: str) -> None:
    _as_accused(home, case := protocol.case_id(case)).state(case, text)


def retest(home: Home, case: str, asked: Again) -> str:
    return _as_accused(home, case := protocol.case_id(case)).ask_retest(asked.to_bytes(), case)


def _as_accused(home: Home, case: str) -> JudgeClient:
    judge = JudgeClient(home)
    accusations.offer_proof(home, case, judge.account.address)
    return judge


def registration_to_show(
    home: Home, database: Database, file: Path, name: str | None, grade: Grade, served: int | None = None
) -> Registration:
    """Of a file's registrations the oldest has the best date. But only one's own marks can be opened, and
    against any claim but a self-attested one those matter more.
    """
    oldest = registry.of_file(home, file, name)
    with database.read() as db:
        marked = [
            version
            for version in registry.most_current_first(home, oldest.name)
            if version.card.file == oldest.card.file
            and served in (None, version.version)
            and "witnessed" in exhibits.grades(db, version)
        ]
    return marked[0] if marked and grade != "self-attested" else oldest


def prospect(home: Home, database: Database, case: str, file: Path | None, name: str | None) -> Prospect:
    """By the contest's rules that need no recording. Without a file, for the home's oldest model."""
    judge, case = JudgeClient(home), protocol.case_id(case)
    terms = judge.contestable(case)
    if no_contest := schemes.named(terms.scheme).words.no_contest:
        return Prospect(can_succeed=False, reason=f"{no_contest} See `dawn retest` and `dawn statement`.")
    before, do_seeds_count = f" before {utc(terms.claimant.timestamp)}", terms.grade == "self-attested"
    try:
        own = (
            registration_to_show(home, database, file, name, terms.grade)
            if file
            else registry.versions(home, name)[0]
        )
    except NotFound:
        if file is None and any(registry.every(home)):
            raise
        helps = (
            "helps only with a seed from which the claimant's model grew too"
            if do_seeds_count
            else "is too late"
        )
        reason = (
            f"A contest cannot succeed from here: {file or 'a model'} is not registered in {home.path}. "
            f"If you registered it{before}, use that --home. Registering now {helps}. "
            "You can still use `dawn statement` and `dawn retest`."
        )
        return Prospect(can_succeed=False, is_registered=False, reason=reason)
    with database.read() as db:
        has_marks = terms.grade != "self-attested" and "witnessed" in exhibits.grades(db, own)
    if terms.grade == "self-drawn":
        return Prospect(can_succeed=has_marks, reason=_AGAINST_SELF_DRAWN[has_marks])
    from ledger.board import Board  # slow to import

    board = Board.of(home)
    if (entry := board.model(own.stored.owner, own.commitment, board.confirmed_block().number)) is None:
        reason = "A contest cannot succeed yet: the board has not confirmed your model."
        return Prospect(can_succeed=False, reason=reason)
    if entry.order < terms.claimant.order and terms.scheme != FIRST_SCHEME:
        return Prospect(can_succeed=True, reason=_FIRST_AGAINST_A_TINT)
    if entry.order < terms.claimant.order:
        reason = f"A contest can succeed: you registered first. It will, if {own.name} {_ANSWERS}"
        unless = ", unless it grew from the claimant's seed" * do_seeds_count
        return Prospect(can_succeed=True, reason=f"{reason}{unless}.")
    ways = ["the claimant's model grew from your seed"] * bool(own.stored.seed and do_seeds_count)
    ways += ["your own gateway's marks caused the finding"] * has_marks
    late = f"you did not register {own.name}{before}"
    if ways:
        reason = (
            f"A contest can succeed only if {' or '.join(ways)}, and your model {_ANSWERS}, since {late}."
        )
        return Prospect(can_succeed=True, reason=reason)
    return Prospect(
        can_succeed=False,
        reason=f"A contest cannot succeed: {late}, and nothing else excuses it. {_INSTEAD}",
    )
