"""The steps of a claim on marks, under the paper's numbers. Step 4 comes last, since it shows triggers."""

from dataclasses import replace

from dawn.errors import InvalidInput, Unavailable
from dawn.schemes import openings
from dawn.schemes.court import Loaded
from dawn.schemes.interview import HINT, UNREAD, Interview
from dawn.schemes.marks import checks, doubts, logs, results, stakes
from dawn.schemes.marks.claim import MarksClaim
from dawn.schemes.marks.logs import Watermarks
from dawn.schemes.marks.openings import Opened, open_triggers
from dawn.schemes.marks.questioning import Questioning
from dawn.schemes.scheme import Case, Result

STEPS = {
    "step-1": "The watermark is registered, and the triggers shown are those in it.",
    "rule-1": "The model was on the board before the watermark.",
    "step-4": "The suspect's answers depend on the watermark's draws.",
    "step-5": "Each mark differs from the model's own answer.",
    "screening": "No independent shadow model carries the watermark.",
}


def hear(claim: MarksClaim, case: Case) -> Result:
    card, terms, court, draft = case.card, case.terms, case.court, case.draft
    witnessed, classes = claim.grade == "witnessed", len(card.labels)

    with draft.step("step-1"):
        opened = open_triggers(case.exhibits, card, terms)
        if not len(opened.records):
            raise InvalidInput("the claim opens no trigger")
        if witnessed:
            marks = logs.witnessed(claim, opened, court)
        else:
            marks = logs.self_attested(claim, opened, case, openings.open_key(claim, card, terms))
        draft.facts.timeline.append(marks.entry)

    with draft.step("step-2"):
        if marks.entry.model != terms.model:
            raise InvalidInput("the watermark was registered for another model")

    with draft.step("rule-1"):
        if marks.entry.order < case.registered.order:
            raise InvalidInput("the watermark was on the board before the model")

    interview = Interview(claim.suspect, card, opened.inputs, court)
    with draft.step("step-5"):
        victim = court.load(case.exhibits.model, card)
        interview.label_reference(victim.scores)
        marks = checks.against_model(victim.scores, classes, opened, marks, witnessed)

    if not witnessed and terms.self_attested == "screened":
        with draft.step("screening"):
            checks.screen(court.shadows(card), classes, opened, marks)

    try:
        interview.begin()
    except Unavailable as error:
        result = Result("inconclusive", f"a trial request failed, so no trigger was shown: {error}")
    else:
        marks = replace(
            marks, logs=[replace(log, charge=log.charge + interview.charge) for log in marks.logs]
        )
        result = _step_4(
            claim, case, opened, marks, Questioning(interview, case, opened, marks.drawn), victim
        )
    draft.facts.queries = interview.queries
    return result


def _step_4(
    claim: MarksClaim, case: Case, opened: Opened, marks: Watermarks, questioning: Questioning, victim: Loaded
) -> Result:
    threshold, draft = case.terms.threshold, case.draft
    if claim.grade != "witnessed" and case.terms.paper_rule:
        found = [results.by_paper(log, opened, questioning, threshold) for log in marks.logs]
    else:
        found = results.by_betting(marks.logs, opened, questioning, threshold, claim.sweep)
    ranked = sorted(zip(marks.logs, found, strict=False), key=lambda pair: -pair[1].bits)
    if claim.shared is not None:
        draft.facts.named = results.named(ranked, claim.shared, opened, questioning, threshold)
    results.report(ranked, questioning, len(case.card.labels), draft.facts)

    proved = [
        replace(log, members=log.members[: result.tested])
        for log, result in ranked
        if result.state == "demonstrated"
    ]
    measured = f"{ranked[0][1].bits:.1f} bits, where {threshold:g} are needed"
    draft.note("step-4", bool(proved), f"The suspect's answers give {measured}.")
    if proved:
        recording = stakes.record(claim, case, proved, opened, questioning)
        return Result("demonstrated", f"the suspect's answers depend on the draws: {measured}", recording)
    if questioning.missing:
        cause = questioning.interview.cause
        return Result("inconclusive", f"{questioning.missing} triggers went unanswered: {cause}")
    if questioning.interview.may_have_missed_the_answer:
        return Result("inconclusive", UNREAD)
    if misfit := questioning.misfit():
        return Result("inconclusive", f"the suspect's answers do not fit the task: {misfit}; {HINT}")
    if doubt := doubts.about(ranked, questioning, victim, threshold):
        return Result("inconclusive", f"{doubt}; the evidence reached {measured}")
    return Result("not-demonstrated", f"the evidence reached {measured}")
