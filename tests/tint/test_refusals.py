"""A thief who refuses some inputs, so that their answers must be bounded."""

from dataclasses import replace

import numpy as np
import pytest

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT
from dawn.schemes import transcript
from dawn.schemes.tint import NAME, export
from dawn.schemes.tint.looks import Look
from experiments import tint_framings
from experiments.digits import dense, digits, fitted, fresh_digits
from experiments.marked import OUT_OF_REACH
from experiments.tinted import refusing
from tests.tint.cases import copy_from_scores, tinted

pytestmark = pytest.mark.usefixtures("steady_tables")


def test_a_trained_copy_that_refuses_seven_inputs_in_a_hundred_is_convicted_with_half_its_bits(simulation):
    owner, gateway = tinted(simulation, probes=2000)
    asked = fresh_digits(10_000, 50)
    copy = simulation.model(copy_from_scores(asked, gateway(asked)))

    def heard(share, **terms):
        simulation.forget_hearings()
        return simulation.hear(owner, gateway.tint_claim(SUSPECT), refusing(copy, share), **terms)[0]

    finding = heard(0.07)
    assert finding.outcome == "demonstrated" and finding.answers_missing, finding.reason
    assert heard(0.07, threshold=OUT_OF_REACH).bits > heard(0, threshold=OUT_OF_REACH).bits / 2


def test_so_is_a_reseller_of_a_model_that_is_often_too_sure_for_a_tint_to_show(simulation):
    rows, labels = digits()
    *hidden, (slopes, bias) = fitted(rows[:1000], labels[:1000] % 2, 0, epochs=10)
    file = dense([*hidden, (np.hstack([0 * slopes, 4 * slopes]), np.append(0, 4 * bias))], softmax=True)
    owner, gateway = tinted(simulation, file, probes=2000)
    assert (owner.model(fresh_digits(500, 2)).min(axis=1) < 1e-6).mean() > 0.5
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), refusing(gateway, 0.07))[0]
    assert finding.outcome == "demonstrated" and finding.answers_missing, finding.reason


def test_a_thiefs_one_mark_is_not_credited_with_evidence_that_the_recording_has_lost(simulation):
    owner, gateway = tinted(simulation)
    thief = simulation.register(export.tinted_model(owner.file, gateway.card, gateway.kept(NAME)))
    (own := SimulatedGateway(simulation, thief, rate=1))(fresh_digits(1, 77))
    whole = simulation.hear(owner, gateway.tint_claim(SUSPECT), refusing(thief.model, 0.07))[1]
    assert simulation.contest(thief, *own.contest(), whole).outcome == "upheld"

    recording = transcript.unpack(whole)
    spoilt = replace(recording, more=recording.more | {"features": recording.more["features"][::-1]})
    finding = simulation.contest(thief, *own.contest(), transcript.pack(spoilt))
    assert finding.outcome == "inconclusive" and "evidence again" in finding.reason


def test_a_framed_accused_loses_by_no_count_whose_probes_the_claimant_could_choose(simulation, monkeypatch):
    """By stopping extreme probes, a claimant chooses which stay in such a count. Here that always pays."""
    contest, outcomes = simulation.contest, []

    def steered_contest(accused, opening, exhibits, recording):
        convicting = transcript.unpack(recording).more["scores"]
        monkeypatch.setattr(
            Look,
            "keeping",
            lambda look, _: replace(look, answers=convicting) if look.subtracted is None else look,
        )
        outcomes.append((finding := contest(accused, opening, exhibits, recording)).outcome)
        return finding

    monkeypatch.setattr(simulation, "contest", steered_contest)
    tint_framings.framed_through_marks(simulation, seed=1)
    assert outcomes == ["inconclusive"]
