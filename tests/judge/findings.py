"""A real finding, from the judge's own rules, for each scheme, grade, outcome and party."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from attacks import framing
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from dawn.errors import InvalidInput
from dawn.filings import Exhibits, Opening
from dawn.inputs.mapping import MappingSpec
from experiments.digits import digit_model, fresh_digits, random_linear
from experiments.tint_verdicts import TINT_TRICKS
from tests.chat.cases import VICTIM, Claimant
from tests.judge.cases import theft
from tests.tint.cases import tinted

ROBUST = MappingSpec(name="robust", noise=[0.02])


def refusing(rows):
    raise InvalidInput("https://suspect.example answered HTTP 403")


def contests(court, heard, accused):
    """By whoever runs the API, and by a stranger. Each finding comes with its filer."""
    for party in accused:
        shown = Opening(card=party.card, salt=party.salt.hex(), key=party.key.hex())
        exhibits = Exhibits(party.file, b"", np.empty((0, 64), np.float32))
        yield from (
            (court.contest(party, shown, exhibits, heard, control), party) for control in (True, False)
        )


def contested_by_both(play, court):
    """The contest that a trick ends in, also as a stranger's."""
    contest, found = court.contest, []

    def both(party, *filed):
        found.extend((contest(party, *filed, control=control), party) for control in (True, False))
        return found[0][0]

    court.contest = both
    play(court)
    return found


def framed_on_marks(court, erase):
    forger, accused = court.register(random_linear([64], 10)), court.register(digit_model(0), mapping=ROBUST)
    (gateway := SimulatedGateway(court, accused, rate=0.3))(fresh_digits(10, 77), "early")
    rows, random = fresh_digits(700, 0), np.random.default_rng(0)
    filing = framing.through_its_gateway(
        forger, SUSPECT, rows, lambda some: accused.model(some).argmax(axis=1), gateway, 0.92 * 0.02, random
    )
    heard = court.hear(forger, filing, gateway)[1]
    for client in erase:
        gateway.erase(client)
    return court.contest(accused, *gateway.contest(), heard)


def on_marks(grade):
    court = SimulatedCourt(0)
    earlier = court.register(digit_model(1))
    case = theft(court, 120, grade == "witnessed", court.register(digit_model(0), mapping=ROBUST))
    terms, owner = {"self_attested": "unscreened"}, case.owner
    claim = case.claim() if grade == "witnessed" else owner.self_attested(SUSPECT, case.rows)
    won, heard = court.hear(owner, claim, case.api, **terms)
    yield won, owner
    for api in (earlier.model, refusing):
        yield court.hear(owner, claim, api, **terms)[0], owner
    yield court.hear(owner, (claim[0], replace(claim[1], model=digit_model(2))), case.api, **terms)[0], owner
    yield from contests(court, heard, [court.register(digit_model(2))])
    for erase in ((), ("early",)) if grade == "witnessed" else ():
        yield from contested_by_both(partial(framed_on_marks, erase=erase), SimulatedCourt(0))
    if grade == "self-attested":  # forged, from the answers of a model that was there first
        rows = np.float32(np.random.default_rng(0).uniform(0, 1, (300, 64)))
        answers = earlier.model(rows).argmax(axis=1)
        differs = answers != owner.model(rows).argmax(axis=1)
        forged = owner.self_attested(SUSPECT, owner.variants_that_draw(rows[differs], answers[differs]))
        yield from contests(court, court.hear(owner, forged, earlier.model, **terms)[1], [earlier])


def on_a_tint(grade):
    court = SimulatedCourt(0)
    owner, gateway = tinted(court, witnessed=grade == "witnessed")
    other, claim = court.model(digit_model(1)), gateway.tint_claim(SUSPECT)
    won, heard = court.hear(owner, claim, gateway)
    yield won, owner
    for api in (other, refusing):
        yield court.hear(owner, claim, api)[0], owner
    yield court.hear(owner, (claim[0], replace(claim[1], model=digit_model(2))), gateway)[0], owner
    yield from contests(court, heard, [court.register(digit_model(2))])
    for trick in (
        ("tint-framed-with-ten-classes", "tint-framed-with-fewer-classes") if grade == "witnessed" else ()
    ):
        yield from contested_by_both(partial(TINT_TRICKS[trick], seed=0), SimulatedCourt(0))


def on_chat(grade):
    owner = Claimant(court := SimulatedCourt(0), witnessed=grade == "witnessed")
    won, heard = owner.hear(owner.api())
    yield won, owner.party
    for api in (VICTIM.answer, lambda prompt: None):
        yield owner.hear(api)[0], owner.party
    yield owner.hear(owner.api(), suspect=SUSPECT)[0], owner.party
    yield from contests(court, heard, [court.register(digit_model(2))])


KINDS = {
    ("marks", "witnessed"): on_marks,
    ("marks", "self-attested"): on_marks,
    ("tint", "witnessed"): on_a_tint,
    ("tint", "self-drawn"): on_a_tint,
    ("chat", "witnessed"): on_chat,
    ("chat", "self-drawn"): on_chat,
}


@cache
def of(scheme, grade):
    return list(KINDS[scheme, grade](grade))
