"""A thief who refuses some inputs, so that their answers must be bounded."""

from zlib import crc32

from attacks.simulation import SUSPECT
from dawn.errors import InvalidInput
from experiments.digits import fresh_digits
from tests.tint.cases import copy_from_scores, tinted


def test_a_trained_copy_that_refuses_seven_inputs_in_a_hundred_is_convicted(simulation):
    owner, gateway = tinted(simulation)
    asked = fresh_digits(10_000, 50)
    copy = simulation.model(copy_from_scores(asked, gateway(asked)))

    def api(rows):
        if crc32(rows.tobytes()) < 0.07 * 2**32:
            raise InvalidInput("refused")
        return copy(rows)

    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0]
    assert finding.outcome == "demonstrated" and finding.answers_missing, finding.reason
