"""The steps of a claim on a tint. The model has run on every probe before the suspect sees one."""

from dataclasses import dataclass

from dawn import charges
from dawn.errors import Unavailable
from dawn.inputs.kind import InputKind
from dawn.schemes import roots, table_tests
from dawn.schemes.count import Count, counts
from dawn.schemes.court import are_tables
from dawn.schemes.interview import Interview
from dawn.schemes.scheme import Case, Result, description_charge
from dawn.schemes.table_tests import TableTest
from dawn.schemes.tint import NUMBER, baselines, directions, doubts, explanation, looks, safeguards
from dawn.schemes.tint.claim import TintClaim
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.probing import Probing
from dawn.schemes.tint.tables import Tables, open_tables, packed_design
from dawn.verdict import Effect

STEPS = {
    "design": "The tint's design was fixed before its table was drawn.",
    "recomputed": "The judge worked the tint out again, from the model and the design.",
    "tinted": "The suspect's answers depend on the table.",
}


@dataclass(frozen=True)
class _Counted:
    """One look at one table."""

    look: Look
    count: Count
    charge: float


_Test = TableTest[_Counted]


def hear(claim: TintClaim, case: Case) -> Result:
    card, court, draft = case.card, case.court, case.draft
    with draft.step("design"):
        logged, checkpoint = court.draws()
        model, salt = bytes.fromhex(case.terms.model), bytes.fromhex(claim.salt)
        tables = open_tables(packed_design(case.exhibits.more), card, case.terms.party, model, salt, logged)
        claim.require_fit(tables.shared)
        if claim.grade == "self-drawn":
            roots.require_no_loop(case.exhibits.model)
        named = (tables.of_client(bytes.fromhex(client)) for client in claim.clients)
        tested = [tables.shared, *dict.fromkeys(named)]
        draft.facts.timeline += [checkpoint] if checkpoint else []
    probes = tables.design.probes
    interview = Interview(claim.suspect, card, probes, court, ordinary=True)
    with draft.step("recomputed"):
        victim = court.load(case.exhibits.model, card)
        interview.label_reference(victim.scores)
        baselines.require_no_chance(case.exhibits.model)
        baselines.require_repeatable(victim.scores, probes)
        known = baselines.of(tables, card, victim)
    logs = list(dict.fromkeys(table.log for table in tested))
    counted = dict(zip(logs, court.count_hearing(logs).tolist(), strict=True))
    try:
        interview.begin()
    except Unavailable as error:
        result = Result("inconclusive", f"a trial request failed, so the tint was not tested: {error}")
    else:
        fixed = description_charge(claim) + looks.charge(len(probes), len(probes)) + interview.charge
        tests = [_Test(table, fixed + table.charge_at(NUMBER, *counted[table.log])) for table in tested]
        probing = Probing(interview, card, probes, counted[tables.shared.log][1])
        kind = card.input_kind.using(victim.tokenize)
        _count_in_rounds(tests, probing, tables, known, case.terms.threshold, kind)
        answers = probing.collected.pack(draws=logged[are_tables(logged)].tobytes())
        table_tests.sign_answers(claim, case, tables.digest, answers)
        result = _conclude(claim, case, tests, probing, tables, known)
    draft.facts.queries = interview.queries
    return result


def _count_in_rounds(
    tests: list[_Test],
    probing: Probing,
    tables: Tables,
    known: tuple[Baseline, Baseline],
    threshold: float,
    kind: InputKind,
) -> None:
    """Count after each round. Stop at the first that convicts, or that names a client if the claim asks."""
    for size in probing.rounds():
        surcharge = looks.surcharge(len(tables.design.probes), size)
        for own, baseline in zip((tests[:1], tests[1:]), known, strict=True):
            if not (waiting := [test for test in own if not test.is_proved]):
                continue
            look = probing.collected.look(baseline, size)
            found = counts(directions.of(look), (tables.signs(test.table) for test in waiting))
            for test, count in zip(waiting, found, strict=True):
                counted = _Counted(look, count, test.charge + surcharge)
                test.curve.append((size, bits := count.bits - counted.charge))
                if bits >= threshold:
                    _confirm(test, counted, probing, tables, threshold, kind)
                elif bits == test.bits:
                    test.best = counted
        if any(test.is_proved for test in tests[1:] or tests):
            return


def _confirm(
    test: _Test, counted: _Counted, probing: Probing, tables: Tables, threshold: float, kind: InputKind
) -> None:
    """A look that has the bits convicts if it also has size and breadth."""
    look, view, table = counted.look, counted.count.best.view, tables.signs(test.table)
    inputs = kind.coordinates(probing.inputs(look))
    broad_bits = safeguards.bits_without_clusters(look, view, table, inputs) - counted.charge
    test.best, test.size = counted, safeguards.size(look, view, table, probing.elsewhere)
    if probing.elsewhere is None and probing.interview.has_reference:
        test.trace = "its size is not known, since the API answered too few of the judge's own inputs"
    elif test.size < safeguards.LEAST_SIZE:
        test.trace = f"the tint is under {safeguards.LEAST_SIZE:.1%} of the spread of its answers"
    elif broad_bits < table_tests.least_broad_bits(threshold):
        test.trace = f"the evidence rests on {table_tests.CLUSTERS} inputs or fewer, and their near copies"
    else:
        test.is_proved = True


def _conclude(
    claim: TintClaim,
    case: Case,
    tests: list[_Test],
    probing: Probing,
    tables: Tables,
    known: tuple[Baseline, Baseline],
) -> Result:
    threshold, facts, pool = case.terms.threshold, case.draft.facts, len(tables.design.probes)
    best, measured = table_tests.report(case, tests, pool, probing.sent, probing.missing)
    if counted := best.best:
        view, signs, place = counted.count.best.view, tables.signs(best.table), best.table.place
        size = best.size if best.bits >= threshold else safeguards.size(counted.look, view, signs)
        facts.effect = Effect(z=round(counted.count.z, 1), view=view, size=float(f"{max(size, 0):.2g}"))
        if best.is_proved:
            drawn_at = 0.0 if place is None else float(case.court.draw_times()[place])
            recording = explanation.record(
                claim, case, probing, counted.look, signs, counted.charge, drawn_at
            )
            return Result(
                "demonstrated", f"the suspect's answers depend on the drawn table: {measured}", recording
            )
    if best.trace:
        return Result(
            "inconclusive", f"the suspect's answers may hold only a trace of the tint: {best.trace}"
        )
    if tests[0].bits + tests[0].charge >= charges.FAINT_TINT:
        return Result("inconclusive", f"the answers follow the tint, but too faintly to convict: {measured}")
    if doubt := doubts.why_not_cleared(probing, tables, known, threshold + tests[0].charge):
        return Result("inconclusive", doubt)
    return Result("not-demonstrated", f"the evidence reached {measured}")
