"""The parts of one judge process."""

from dawn.protocol import Identity
from judge import identity, schema
from judge.checkpoints import Checkpoints
from judge.docket import Docket
from judge.keys import Keys
from judge.settings import Settings
from judge.witness import Witness
from ledger.board import Board


class Parts:
    def __init__(self, settings: Settings, url: str) -> None:
        self.settings = settings
        self.board = Board.of(settings.home)
        self.hurried_board = Board(self.board.chain, hurried=True)  # for pages
        self.keys = Keys.of(settings.home)
        self.identity: Identity = identity.of(self.keys, url, self.board.chain)
        self.database = schema.connect(settings.database or settings.home.court / "judge.db")
        self.docket = Docket(self.database, settings.hourly_cases)
        self.checkpoints = Checkpoints(self.database, self.board, self.keys.account)
        self.witness = Witness(self.database, self.keys, settings.daily_draws, self.checkpoints)

    def page(self, case: str) -> str:
        """The link to a case's page, which anyone who has it can open."""
        return f"{self.identity.url}/cases/{case}/{self.keys.page_key(case)}"
