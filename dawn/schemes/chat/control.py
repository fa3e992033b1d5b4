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


def bits(residuals: Residuals, signs: np.ndarray, strength: float, nats: float) -> float:
    """Before charges, for a tint that costs so many `nats` a token.

    It would cost strength²/2 if the model were never sure. A model follows it only as far as it is in doubt.
    A token that the references lack gets none, since a reseller may have spelt it anew, as in capitals.
    """
    step = min(1, 2 * nats / strength**2) * strength / math.sqrt(2)  # of each of a token's two signs
    tokens = residuals.rows_and_tokens[1]
    steps = step * np.isin(tokens, tokens[residuals.expected > 0])
    planted = replace(residuals, seen=residuals.seen * np.exp(-steps * signs) / np.cosh(steps))
    return count(planted.directions(), -signs).bits
