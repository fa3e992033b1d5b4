"""Check a verdict. It needs no home."""

import time
from pathlib import Path

from dawn.errors import InvalidInput
from dawn.pages import sentence
from dawn.protocol import Identity
from dawn.service import files
from dawn.verdict import Altered
from dawn_judge.results import Verified
from judge.pages import saved
from judge.pages.record import File, Record
from judge.pages.wording import Account


def verify(file: str | Path, judge: str | Path, rpc: str | None = None) -> Verified:
    """Check that a judge signed a verdict, and that nothing at hand says that it has fallen.

    Args:
        file: The verdict's signed file, or its saved page. Of a page, only the signed part is checked.
        judge: The `judge.json` that the judge's operator published. Never take it from the other party.
        rpc: An Ethereum node, through which to ask the board whether the verdict still stands.

    Returns:
        The verdict. Without `rpc`, it may have been overturned since it was saved.

    Raises:
        InvalidInput: It was altered or overturned, or the board does not bear it out.
        Unavailable: The node does not answer.
    """
    identity = files.read(Path(judge), Identity)
    try:
        genuine = saved.check(files.read_bytes(Path(file)), identity)
    except Altered as error:
        raise InvalidInput(f"Altered: do not rely on it. {sentence(str(error))}") from None
    page = genuine.record or Record(as_of=0)  # of which only the signed parts are taken
    record = Record(as_of=int(time.time()), later=page.later, statements=page.statements)
    checked = File(genuine.envelope, identity, record)
    if rpc:
        from ledger import anchors  # slow to import

        found = anchors.find(checked.verdict, checked.digest, identity, anchors.board_of(identity, rpc))
        on_board = {"board": found.state, "block": found.block, "overturned_on_board": found.overturned}
        checked = File(genuine.envelope, identity, record.model_copy(update=on_board))
    says = Account(checked)
    summary = f"{says.checked(genuine.subject)}. {says.standing}"
    if checked.is_set_aside or checked.record.board in ("absent", "contradicted"):
        raise InvalidInput(summary)
    return Verified(checked, genuine.caveat, summary)
