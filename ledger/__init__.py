"""The bulletin board: its contract, its client and a local chain."""
