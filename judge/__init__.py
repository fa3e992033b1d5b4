"""The judge: witness, hearing, contest, sandbox and REST service."""
