"""What the hearings of every scheme with drawn tables share: the claim, each table's test, and the result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pydantic import Field

from dawn import charges, limits, sealing
from dawn.errors import InvalidInput
from dawn.filings import Claim
from dawn.messages import Hex16, Hex32
from dawn.schemes.drawn import Drawn, TableGrade, digest
from dawn.schemes.scheme import Case, Words
from dawn.verdict import Digests, LogResult

CLUSTERS = 10  # of near copies, without the most influential of which the evidence must survive
_LEAST_BROAD_BITS = 20.0  # that must be left then, after the charges
Kept = TypeVar("Kept")
WORDS = Words(
    titles={
        "design": "Tint on record",
        "recomputed": "Tint recomputed",
        "tinted": "Enough evidence of the tint",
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
        "hand. It shows no intent, and not that the whole model is a copy.",
        "self-drawn": "The table is a slow hash of the claimant's model and design, with no witness. The "
        "claim has paid 20 bits for that, so the bound holds against a claimant who tried a million "
        "designs. One who tried N gains log2(N) - 20 bits, and one who went to K judges log2(K). "
        "A demonstrated claim shows that this API depends on the claimant's answers, at first or second "
        "hand. It shows no intent, and not that the whole model is a copy.",
    },
)


class TableClaim(Claim):
    grade: TableGrade
    clients: list[Hex16] = Field(default=[], max_length=limits.CLIENT_TABLES)  # whose own tables to test too
    answers_key: Hex32 | None = None  # a public key, to which the judge seals the answers for a recount

    def require_fit(self, shared: Drawn) -> None:
        if self.grade != shared.grade:
            has = "a" if shared.grade == "witnessed" else "no"
            raise InvalidInput(f"the claim is {self.grade}, but the witness has {has} draw for this design")
        if self.answers_key:
            sealing.require_public_key(self.answers_key)


@dataclass
class TableTest(Generic[Kept]):
    """Of one table, alone."""

    table: Drawn
    charge: float  # at a usual look
    curve: list[tuple[int, float]] = field(default_factory=list)  # the bits at each look, after the charge
    best: Kept | None = None  # what the scheme keeps of the look that counts
    size: float = 0.0  # of the tint, at that look
    is_proved: bool = False
    trace: str | None = None  # why a look that reached the threshold did not convict

    @property
    def bits(self) -> float:
        return max((bits for _, bits in self.curve), default=-self.charge)


def least_broad_bits(threshold: float) -> float:
    """A judge with a lower threshold lowers this too."""
    return _LEAST_BROAD_BITS - max(0, charges.THRESHOLD - threshold)


def sign_answers(claim: TableClaim, case: Case, design: bytes, answers: bytes) -> None:
    """Put the design's and the answers' digests in the finding, and seal the answers to the claimant."""
    case.draft.facts.digests = Digests(design=design.hex(), answers=digest(answers).hex())
    if claim.answers_key:
        context = sealing.context(sealing.ANSWERS, case.terms.case, case.terms.party)
        case.court.keep_answers(sealing.seal(answers, claim.answers_key, context))


def report(
    case: Case, tests: Sequence[TableTest[Kept]], pool: int, sent: int, missing: int
) -> tuple[TableTest[Kept], str]:
    """Put the tests in the finding. Returns the strongest, and its bits in words."""
    ranked, facts = sorted(tests, key=lambda test: (not test.is_proved, -test.bits)), case.draft.facts
    best = ranked[0]
    facts.bits, facts.logs_tested, facts.triggers_shown, facts.answers_missing = (
        best.bits,
        len(tests),
        sent,
        missing,
    )
    if best.curve:
        facts.curve = [(0, round(-best.charge, 1)), *((at, round(bits, 1)) for at, bits in best.curve)]
    facts.named = [test.table.client for test in ranked if test.is_proved and test.table.client]
    facts.logs = [
        LogResult(
            client=test.table.client,
            state="demonstrated" if test.is_proved else "exhausted" if sent == pool else "unfinished",
            length=pool,
            tested=test.curve[-1][0] if test.curve else 0,
            unopened=0,
            charge=test.charge,
            bits=test.bits,
        )
        for test in ranked[: limits.LISTED_LOGS]
    ]
    measured = f"{best.bits:.1f} bits, where {case.terms.threshold:g} are needed"
    case.draft.note("tinted", best.is_proved, f"The suspect's answers give {measured}.")
    return best, measured
