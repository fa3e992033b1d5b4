"""A claim, from its filing to its finding (DAWN, section 4.3). Its scheme decides all but the first steps.

- Nothing is shown to the suspect until every step that needs no suspect has passed.
- A claim is demonstrated only if its bits, less its charges, reach the threshold.
- A claim that breaks a rule is `rejected`; one without answers that fit the task is `inconclusive`.
"""

import hmac

import numpy as np

from dawn.errors import InvalidInput
from dawn.filings import Claim, Exhibits
from dawn.inference import suspect_file
from dawn.inference.formats import file
from dawn.inference.suspect import Suspect
from dawn.schemes import openings, registry, transcript
from dawn.schemes.court import Court, Terms
from dawn.schemes.draft import Draft, Facts
from dawn.schemes.scheme import Case
from dawn.verdict import Credential, Description, Dialled, Finding

# Verdicts name each step as the paper numbers it. They run in the order grade, step-3, step-2.
STEPS = {
    "grade": "The judge accepts claims of this grade.",
    "step-2": "The watermark was registered for the model shown.",
    "step-3": "The model is on the board.",
}


def hear(claim: Claim, exhibits: Exhibits, terms: Terms, court: Court) -> tuple[Finding, bytes | None]:
    """The finding and, if the claim is demonstrated, the transcript that a contest needs."""
    scheme, suspect = registry.named(claim.scheme), claim.suspect
    dialled = Dialled(url=suspect.url, model=suspect.model, format=suspect.format)
    draft = Draft(
        {**STEPS, **scheme.steps}, Facts(claim.grade, scheme.name, dialled, described(suspect, terms))
    )
    try:
        with draft.step("grade"):
            if claim.grade == "self-attested" and terms.self_attested == "refused":
                raise InvalidInput("this judge's operator refuses self-attested claims")

        with draft.step("step-3"):
            registered = court.model_entry()
            if registered is None:
                raise InvalidInput("the model is not on the board under the claimant's address")
            draft.facts.timeline.append(registered)

        with draft.step("step-2"):
            card = openings.open_model(claim, exhibits.model, terms)
            if suspect.is_file:
                shown = exhibits.more.get(suspect_file.EXHIBIT, np.zeros(0, np.uint8)).tobytes()
                if card.is_chat or file.url_of(shown) != suspect.url:
                    raise InvalidInput(
                        "the claim does not hold the file that it accuses, or is a chat model's"
                    )
                court.hold_suspect(shown)

        result = scheme.hear(Case(claim, exhibits, card, registered, terms, court, draft))
    except InvalidInput as error:
        return draft.close("rejected", str(error)), None
    if result.outcome == "not-demonstrated" and (doubt := _why_a_reseller_could_pass(claim)):
        return draft.close("inconclusive", f"{doubt}; {result.reason}"), None
    return draft.close(result.outcome, result.reason), transcript.pack(
        result.recording
    ) if result.recording else None


def _why_a_reseller_could_pass(claim: Claim) -> str | None:
    if claim.is_unserved:
        return (
            "the claimant's gateway does not now serve just what was tested, so a reseller need not show it"
        )
    if claim.suspect.size:
        return "the images were resized, which can hide a watermark even in a reseller's answers"
    return None


def described(suspect: Suspect, terms: Terms, party: str = "claimant") -> Description:
    credential = None
    if suspect.auth:
        digest = hmac.digest(terms.case.encode(), suspect.auth.encode(), "sha256").hex()
        credential = Credential(header=suspect.auth_header, digest=digest, supplied_by=party)
    fields = suspect.model_dump() | {"labels": suspect.label_matching, "credential": credential}
    return Description.model_validate(fields)
