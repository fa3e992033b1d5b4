"""Which answers are marked, and the record of them."""
