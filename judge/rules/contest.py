"""A contest: the accused shows that the API served its own model, and that this model is no copy.

It is judged on the answers recorded at the hearing. Asking the API again would let the accused swap
in an older, innocent model. The finding says whether they match and never where they differ.

Anyone may contest, and overturn. Only the API's owner can lose: a contest that fails without a proof of
control is `rejected`, so that a claimant cannot stage one and have its verdict `upheld`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dawn.errors import InvalidInput, TooLarge
from dawn.filings import Exhibits, Opening
from dawn.inference import onnx_file
from dawn.schemes import openings, registry, reproduction
from dawn.schemes.court import Court, Terms, has_made_marks
from dawn.schemes.draft import Draft, Facts
from dawn.schemes.replay import Replay
from dawn.schemes.scheme import Case
from dawn.schemes.transcript import Recording, Transcript
from dawn.verdict import Dialled, Finding
from judge.rules import origin

STEPS = {
    "control": "Whoever filed this contest has proved that it controls the API's origin.",
    "rule-2": "The accused's model is on the board, and is the one shown.",
    "answers": "That model gives the answers recorded at the hearing.",
    "rule-3": "It was on the board before the claimant's model, so the claim does not hold.",
    "rule-4": "The model that was registered first is the original.",
    "origin": "Unless the claim is self-attested, and only the later party's seed is in both models.",
    "own-marks": "The evidence came from marks of the accused's own gateway, and is not in its model.",
}
_READING = (
    "the claimant chose how the answers were read: by a template, as logits, or from one of a reply's "
    "several fields"
)


class _Undecided(Exception):
    """The verdict neither falls nor is confirmed."""


def contest(
    opening: Opening, exhibits: Exhibits, recording: Recording, terms: Terms, court: Court
) -> Finding:
    heard = recording.read(Transcript)
    dialled = Dialled(url=heard.suspect.url, model=heard.suspect.model, format=heard.suspect.format)
    is_claimant = terms.party.lower() == heard.claimant.sender.lower()
    control = terms.control and not is_claimant
    lacking = "the claimant filed it" if is_claimant else "its filer did not prove control of the API"
    harmless = f"since {lacking}, this does not count against the API's owner"
    draft = Draft(
        STEPS, Facts(heard.grade, heard.scheme, dialled, control=control, timeline=[heard.claimant])
    )
    draft.note("control", control, None if control else f"The contest was heard, but {lacking}.")
    try:
        return draft.close(
            "overturned", _reason_to_overturn(opening, exhibits, recording, heard, terms, court, draft)
        )
    except (TooLarge, _Undecided) as error:
        if is_claimant:
            return draft.close("rejected", f"{error}; {harmless}")
        return draft.close("inconclusive", str(error))
    except InvalidInput as error:
        if control and heard.is_reading_in_doubt:
            # The recording may be of no model's answers, even if one matches it: rare flags are all alike.
            return draft.close("inconclusive", f"{error}; but {_READING}")
        if control:
            return draft.close("upheld", str(error))
        return draft.close("rejected", f"{error}; {harmless}")


def _reason_to_overturn(
    opening: Opening,
    exhibits: Exhibits,
    recording: Recording,
    heard: Transcript,
    terms: Terms,
    court: Court,
    draft: Draft,
) -> str:
    """Raises InvalidInput if the verdict stands."""
    scheme = registry.named(heard.scheme)
    if scheme.words.no_contest:
        raise _Undecided(scheme.words.no_contest)
    with draft.step("rule-2"):
        registered = court.model_entry()
        if registered is None:
            raise InvalidInput("the accused's model is not on the board under the accused's address")
        draft.facts.timeline.append(registered)
        card = openings.open_model(opening, exhibits.model, terms)

    # Before the model sees any query: who cannot win learns nothing about the transcript.
    first = "accused" if registered.order < heard.claimant.order else "claimant"
    draft.note("rule-4", True, f"The {first}'s model was registered first.")
    seeds = origin.Seeds(opening.seed, exhibits.model, heard.seed, recording.model)
    # Other draws are fair, so a model that holds them is younger than they are, whoever seeded it.
    if by_seed := seeds.against(first) if heard.grade == "self-attested" else None:
        shown = f"the {by_seed}'s seed is in both models, at {seeds.bits:.0f} bits or more"
        draft.note("origin", by_seed == "accused", f"That order is outweighed: {shown}.")
        reason = f"the API served the accused's model, and {shown}"
        weakness = f"the accused's model was registered first, but {shown}"
    else:
        reason = "the API served a model that was on the board before the claimant's"
        weakness = "the accused's model was not on the board before the claimant's"
        draft.note("rule-3", first == "accused", None if first == "accused" else weakness)
    is_original = (by_seed or first) == "accused"
    # A later model can still have been framed through its gateway, by a claimant who registered long ago.
    case = Case(opening, exhibits, card, registered, terms, court, draft)
    if not is_original and not scheme.may_blame_gateway(case, recording):
        raise InvalidInput(weakness)

    with draft.step("answers"):
        with _in_doubt_after_marks(case):
            replay = _replay(case, recording, is_original)
        if replay.is_change_late and by_seed != "accused":
            raise (_Undecided if replay.has_marks else InvalidInput)(
                "the accused's own tint was not on the board before the hearing ended, so it may have been "
                "fitted to the answers"
            )
        with _in_doubt_after_marks(case):
            found = scheme.explain(recording, replay, reproduction.readings(card, exhibits.model))
        if not found.gives_answers:
            raise InvalidInput("the accused's model does not give the answers recorded at the hearing")
        if found.undecided:
            raise _Undecided(found.undecided)
    if is_original and found.is_younger_than_draw:
        with draft.step("rule-3"):
            raise InvalidInput(
                "the API's answers carry the claimant's tint, so the model that gives them is younger than "
                "that tint, whatever the board's order"
            )
    if is_original:
        return reason
    with draft.step("own-marks"):
        if found.is_in_model:
            raise InvalidInput(f"{weakness}, and it carries the evidence without its gateway's marks")
    return "the evidence came from the marks of the accused's own gateway, and is not in its model"


@contextmanager
def _in_doubt_after_marks(case: Case) -> Iterator[None]:
    """An accused with marks loses only by its own model's count, and never by an error on the way to it."""
    try:
        yield
    except InvalidInput as error:
        if has_made_marks(case.court, case.opening.first_mark_at):
            raise _Undecided(str(error)) from None
        raise


def _replay(case: Case, recording: Recording, is_original: bool) -> Replay:
    """A model's age shows something only if nothing that the accused chose since can reach its answers."""
    if not case.card.is_chat and onnx_file.has_chance(case.exhibits.model):
        raise _Undecided(
            "the accused's model may draw random numbers, so the judge cannot tell what it answered"
        )
    model = case.court.load(case.exhibits.model, case.card)
    replay = Replay(recording, case.card, model, case.registered, is_original)
    replay.run_model(np.random.default_rng(case.court.secret()))
    for scheme in registry.SCHEMES:
        scheme.join(case, replay)
    return replay
