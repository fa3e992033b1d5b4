"""The positive control of a hearing: would this very text have been convicted, had it held a tint?

The judge scales the text's counts of tokens and pairs as the opposite of the tint would, and counts them
under the opposite table. In a reseller's text the two cancel. This cannot convict, so it may see the table.
"""

import math
from dataclasses import replace

import numpy as np

from dawn.schemes.chat.directions import Residuals
from dawn.schemes.count import count

FAILED = (
    "the API's text is too short, or too unlike the model's, for a tint of the measured cost to show: "
    "one that the judge added to it would not have convicted"
)
_USUAL_EXCESS = 3  # times as often as the references, up to which another model may simply like a token


def bits(residuals: Residuals, signs: np.ndarray, strength: float, nats: float) -> float:
    """Before charges, for a tint that costs so many `nats` a token.

    It would cost strength²/2 if the model were never sure. A model follows it only as far as it is in doubt.
    A token that is far commoner than in the references gets less: a reseller may have put it in capitals.
    """
    step = min(1, 2 * nats / strength**2) * strength / math.sqrt(2)  # of each of a token's two signs
    # The single tokens' places come first, and equal their numbers.
    single = residuals.places.searchsorted(residuals.rows_and_tokens[1])
    steps = step * np.minimum(
        1, _USUAL_EXCESS * residuals.expected[single] / np.maximum(residuals.seen[single], 1)
    )
    planted = replace(residuals, seen=residuals.seen * np.exp(-steps * signs) / np.cosh(steps))
    return count(planted.directions(), -signs).bits
