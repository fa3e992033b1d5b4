"""Get triggers' draws from the witness, and store them."""

from collections.abc import Sequence

import sqlalchemy as sa

from dawn import limits
from dawn.errors import Throttled
from dawn.schemes.marks.records import commit_trigger
from dawn.service.database import Database, chunks
from victim_api.marks.trigger import Draw, Trigger
from victim_api.schema import triggers
from victim_api.witness import Witness


class WitnessLink(Witness):
    def draw(self, wanted: list[Trigger]) -> tuple[list[Draw], float]:
        """For triggers of one model and client: their draws, and the client's wait for quota.

        Raises Throttled or Unavailable.
        """
        model, own = wanted[0].model, self._registration
        hashed = [commit_trigger(own.stored.owner, model, trigger.record) for trigger in wanted]
        drawn, wait = self._draw(model, own.pseudonym(wanted[0].client), hashed)
        return [Draw(receipt.value, receipt.position, receipt.signature) for receipt in drawn], wait

    def settle(self, database: Database) -> None:
        """Fetch the draws that were asked for and never heard, which would be gaps in the log."""
        unheard = sa.select(triggers).where(
            triggers.c.model == self._registration.commitment,
            triggers.c.state.in_(["pending", "withheld"]),
            triggers.c.seed.is_(None),
        )
        with database.read() as db:
            waiting = list(map(Trigger.of, db.execute(unheard).mappings()))
        for group in by_log(waiting):
            try:
                draws: Sequence[Draw | None] = self.draw(group)[0]
            except Throttled:  # some may be new, and refused; a claim opens those that are in the log
                draws = [self._alone(trigger) for trigger in group]
            own = triggers.update().filter_by(series=self._registration.series)
            with database.write() as db:
                for trigger, draw in zip(group, draws, strict=True):
                    if draw:
                        heard = {"seed": draw.value, "position": draw.position, "receipt": draw.receipt}
                        db.execute(own.filter_by(number=trigger.number), heard)

    def _alone(self, trigger: Trigger) -> Draw | None:
        try:
            return self.draw([trigger])[0][0]
        except Throttled:
            return None


def by_log(wanted: list[Trigger]) -> list[list[Trigger]]:
    """Groups that fit one request to the witness."""
    groups: dict[tuple[bytes, str], list[Trigger]] = {}
    for trigger in wanted:
        groups.setdefault((trigger.model, trigger.client), []).append(trigger)
    return [list(part) for group in groups.values() for part in chunks(group, limits.DRAWS_PER_REQUEST)]
