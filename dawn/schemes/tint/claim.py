"""What a claim on a tint says beyond any other claim. Its design is the exhibit named `tint`."""

from typing import Literal

from dawn.schemes.table_tests import TableClaim


class TintClaim(TableClaim):
    scheme: Literal["tint"]
