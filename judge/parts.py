"""The parts of one judge process."""

from dawn.protocol import Identity
from judge import identity, schema
from judge.budget import Budget
from judge.checkpoints import Checkpoints
from judge.control import ControlChecks
from judge.docket import Docket
from judge.keys import Keys
from judge.links import Links
from judge.operator_data import OperatorData
from judge.settings import Settings
from judge.witness import Witness
from ledger.board import Board


class Parts:
    def __init__(self, settings: Settings, url: str, operator_data: OperatorData | None = None) -> None:
        """A worker is given the `operator_data` that was measured for judge.json."""
        self.settings = settings
        self.board = Board.of(settings.home)
        self.hurried_board = Board(self.board.chain, hurried=True)  # for pages
        self.keys = Keys.of(settings.home)
        self.operator_data = operator_data or OperatorData(settings.shadows, settings.reference)
        self.manifest = identity.manifest(settings, self.operator_data)
        self.identity: Identity = identity.of(self.keys, url, self.board.chain, self.manifest)
        self.database = schema.connect(settings.database or settings.home.court / "judge.db")
        self.budget = Budget(self.database, settings, self.board.chain.development)
        self.docket = Docket(self.database, settings.hourly_cases, self.budget)
        self.links = Links(self.database, self.keys, self.identity.url)
        self.control_checks = ControlChecks(settings.policy)
        self.checkpoints = Checkpoints(self.database, self.board, self.keys.account, self.budget)
        self.witness = Witness(
            self.database, self.keys, settings.daily_draws, self.checkpoints, budget=self.budget
        )
