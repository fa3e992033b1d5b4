"""The steps of a claim on a chat model. The judge needs its tokenizer, and never its weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal
from urllib.parse import unquote

import numpy as np
from pydantic import Field

from dawn import bundles, charges, limits
from dawn.errors import InvalidInput
from dawn.inference.formats import openai_chat
from dawn.inputs.kind import Tokenize
from dawn.messages import Hex16
from dawn.outputs.kind import OutputSpec
from dawn.schemes import drawn, table_tests
from dawn.schemes.chat import NAME, NUMBER, directions, doubts, echoes, probing, retest, safeguards
from dawn.schemes.chat.design import ChatDesign
from dawn.schemes.chat.probing import Collected, Probing
from dawn.schemes.chat.table import Table
from dawn.schemes.count import Count, counts
from dawn.schemes.court import are_tables
from dawn.schemes.scheme import Case, Result
from dawn.schemes.table_tests import CLUSTERS, TableClaim, TableTest
from dawn.verdict import Effect

STEPS = {
    "design": "The tint's design was fixed before its table was drawn.",
    "tinted": "The suspect's answers depend on the table.",
}


class ChatClaim(TableClaim):
    """Its design is the exhibit named `chat`."""

    scheme: Literal["chat"]
    clients: list[Hex16] = Field(default=[], max_length=limits.CHAT_CLIENT_TABLES)
    # What the shared table costs for a token. The claimant's word on it can only withhold a clearance.
    nats: float = Field(default=0, ge=0, le=100)


@dataclass(frozen=True)
class _Counted:
    probes: int
    count: Count


def hear(claim: ChatClaim, case: Case) -> Result:
    court, draft = case.court, case.draft
    with draft.step("design"):
        if claim.suspect.format != openai_chat.NAME:
            raise InvalidInput(f'the suspect of a chat model must have format = "{openai_chat.NAME}"')
        packed, (logged, checkpoint) = case.exhibits.more.get(NAME, np.zeros(0)).tobytes(), court.draws()
        design, content = ChatDesign.unpack(packed, case.card), drawn.digest(packed)
        model, salt = bytes.fromhex(case.terms.model), bytes.fromhex(claim.salt)
        root = drawn.open_root(content, case.terms.party, model, salt, logged)
        claim.require_fit(root.shared)
        tokenize = court.load(case.exhibits.model, case.card).tokenize
        assert tokenize is not None
        draft.facts.timeline += [checkpoint] if checkpoint else []

    log_number, hearing = court.count_hearing([root.shared.log])[0].tolist()
    pool, named = len(design.probes), (root.of_client(bytes.fromhex(client)) for client in claim.clients)
    fixed = charges.for_chat_description(claim.suspect) + probing.charge_for_look(pool)
    tables = [root.shared, *dict.fromkeys(named)]
    tests = [
        TableTest[_Counted](table, fixed + table.charge_at(NUMBER, log_number, hearing)) for table in tables
    ]

    court.dial(claim.suspect, OutputSpec(), None)
    asking = Probing(court, design, range(pool))
    described = [unquote(claim.suspect.url), claim.suspect.model or "", claim.suspect.auth or ""]
    for size in asking.rounds():
        waiting = [test for test in tests if not test.is_proved]
        count_look(waiting, design, tokenize, asking.collected, size, case.terms.threshold, described)
        if any(
            test.is_proved for test in tests[1:] or tests
        ):  # a claim on clients goes on until one is named
            break
    draft.facts.queries = len(asking.answers)
    answers = bundles.pack(asking.collected, draws=logged[are_tables(logged)].tobytes())
    table_tests.sign_answers(claim, case, content, answers)
    return _conclude(claim, case, tests, design, tokenize, asking)


def count_look(
    tests: Sequence[TableTest[_Counted]],
    design: ChatDesign,
    tokenize: Tokenize,
    collected: Collected,
    size: int,
    threshold: float,
    described: Sequence[str] = (),
) -> None:
    """Add the look after so many probes to each test. One that has the bits also needs size and breadth.

    `described` are the texts that the claimant put into every request.
    """
    look = collected.look(design, tokenize, size)
    residuals = directions.residuals(design, look)

    @cache
    def without_echoes() -> list[directions.Look]:
        left = echoes.without_echoes(collected.answers[:size], described)
        return [
            Collected(asked=collected.asked, answers=list(own)).look(design, tokenize, size) for own in left
        ]

    def is_broad(test: TableTest, own: directions.Look) -> bool:
        bits = safeguards.broad_bits(design, own, test.table.seed) - test.charge
        return bits >= table_tests.least_broad_bits(threshold)

    def signs(test: TableTest) -> np.ndarray:
        return Table(test.table.seed).signs(*residuals.rows_and_tokens)

    for test, count in zip(tests, counts(residuals.directions(), map(signs, tests)), strict=True):
        test.curve.append((size, bits := count.bits - test.charge))
        if bits == test.bits or bits >= threshold:
            test.best, test.size = _Counted(size, count), safeguards.size(count, collected.answers[:size])
        if bits < threshold:
            continue
        if test.size < safeguards.LEAST_SIZE:
            test.trace = f"the tint is under {safeguards.LEAST_SIZE:.0%} of the spread of its answers"
        elif not is_broad(test, look):
            test.trace = f"the evidence rests on {CLUSTERS} answers or fewer, and on passages of those"
        elif not all(is_broad(test, own) for own in without_echoes()):
            test.trace = (
                "the evidence lies in what its answers repeat of each other, or of the claimant's own request"
            )
        else:
            test.is_proved = True


def _conclude(
    claim: ChatClaim,
    case: Case,
    tests: list[TableTest[_Counted]],
    design: ChatDesign,
    tokenize: Tokenize,
    asking: Probing,
) -> Result:
    sent, missing = len(asking.answers), asking.missing
    if missing == sent:
        return Result("inconclusive", f"no prompt was answered, so the tint was not tested: {asking.cause}")
    best, measured = table_tests.report(case, tests, len(design.probes), sent, missing)
    look = asking.collected.look(design, tokenize, sent)
    case.draft.facts.tokens = int((look.tokens >= 0).sum())
    if counted := best.best:
        z, size = round(counted.count.z, 1), float(f"{max(best.size, 0):.2g}")
        case.draft.facts.effect = Effect(z=z, view=counted.count.best.view, size=size)
        if best.is_proved:
            recording = retest.record(claim, case, best, asking.collected.asked[: counted.probes])
            return Result(
                "demonstrated", f"the suspect's text depends on the drawn table: {measured}", recording
            )
    if best.trace:
        return Result("inconclusive", f"the suspect's text may hold only a trace of the tint: {best.trace}")
    if tests[0].bits + tests[0].charge >= charges.FAINT_TINT:
        return Result("inconclusive", f"the text follows the tint, but too faintly to convict: {measured}")
    table, needed = Table(tests[0].table.seed), case.terms.threshold + tests[0].charge
    if doubt := doubts.why_not_cleared(asking, design, look, table, claim.nats, needed):
        return Result("inconclusive", doubt)
    return Result("not-demonstrated", f"the evidence reached {measured}")
