"""The process that opens one case's filing and applies the rules.

It is confined before it is given anything. It holds the key of this case alone, and reaches the
board, the witness and the suspect only by asking the clerk.
"""

import os
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import numpy as np

from dawn import filings, limits, sealing
from dawn.commitments import ModelCard
from dawn.errors import DawnError, InvalidInput
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.schemes import registry, transcript
from dawn.schemes.court import LOGGED, Asked, Classifier, Court, Loaded, in_turn
from dawn.service.faults import log_fault
from dawn.service.processes import die_with_parent
from dawn.verdict import Entry, Finding
from judge.isolation import calls, model_host, sandbox
from judge.isolation.channel import Channel, Closed
from judge.rules.contest import contest
from judge.rules.hearing import hear
from judge.rules.retest import retest


class RelayedCourt:
    def __init__(self, clerk: Channel, hosted: model_host.Hosted) -> None:
        self._clerk, self._hosted = clerk, hosted
        self._suspect_file = b""
        self._ask_file: Callable[[np.ndarray], Answers] | None = None

    def model_entry(self) -> Entry | None:
        return self._clerk.call(calls.ModelEntry())

    def design_entry(self, commitment: bytes) -> Entry | None:
        return self._clerk.call(calls.DesignEntry(commitment))

    def watermarks_entry(self, root: bytes) -> Entry | None:
        return self._clerk.call(calls.WatermarksEntry(root))

    def watermarks_total(self) -> int:
        return self._clerk.call(calls.WatermarksTotal())

    def draws(self) -> tuple[np.ndarray, Entry | None]:
        log, checkpoint = self._clerk.call(calls.Draws())
        return np.frombuffer(log, LOGGED), checkpoint

    def draw_times(self) -> np.ndarray:
        return self._clerk.call(calls.DrawTimes())

    def draws_of(self, model: bytes) -> tuple[np.ndarray, np.ndarray]:
        log, times = self._clerk.call(calls.DrawsOf(model))
        return np.frombuffer(log, LOGGED), times

    def first_mark_at(self) -> float | None:
        return self._clerk.call(calls.FirstMarkAt())

    def count_hearing(self, logs: Sequence[bytes]) -> np.ndarray:
        return self._clerk.call(calls.CountHearing([log.hex() for log in logs]))

    def dial(self, suspect: Suspect, expected: OutputSpec, sent: InputSpec | None) -> None:
        if suspect.is_file:
            self._ask_file = self._hosted.suspect(
                model_host.OpenSuspect(self._suspect_file, suspect, expected, sent)
            )
        else:
            suspect.reader(expected)  # a description that does not suit the model is the claim's fault
            self._clerk.call(calls.Dial(suspect, expected, sent))

    def hold_suspect(self, file: bytes) -> None:
        self._suspect_file = file

    def ask(self, row: np.ndarray) -> Answers:
        return self._ask_file(row) if self._ask_file else Answers(*self._clerk.call(calls.Ask(row)))

    def ask_several(self, rows: Sequence[np.ndarray]) -> list[Asked]:
        if self._ask_file:
            return in_turn(self._ask_file, rows)
        replies = self._clerk.call(calls.AskSeveral(list(rows)))
        return [Asked(at, Answers(*fields) if fields else None, cause) for at, fields, cause in replies]

    def keep_answers(self, sealed: bytes) -> None:
        self._clerk.call(calls.KeepAnswers(sealed))

    def shadow_files(self) -> list[bytes]:
        return self._clerk.call(calls.ShadowFiles())

    def reference(self, spec: InputSpec) -> np.ndarray:
        return self._clerk.call(calls.Reference(spec))

    def now(self) -> float:
        return time.time()

    def secret(self) -> int:
        return secrets.randbits(128)

    def load(self, file: bytes, card: ModelCard) -> Loaded:
        return self._hosted.load(file, card)

    def shadows(self, card: ModelCard) -> list[Classifier]:
        models, kind = map(Model, self.shadow_files()), card.input_kind
        return [
            shadow
            for shadow in models
            if kind.holds(shadow.input_kind.empty())
            and shadow.input.columns == card.input.columns
            and shadow.classes == len(card.labels)
        ]


def _decide(clerk: Channel, court: Court) -> None:
    brief, kept = clerk.receive(calls.Brief), None
    try:
        filing = sealing.unseal(clerk.receive_bytes(), brief.key)
        recording = transcript.unpack(sealing.unseal(*brief.contested)) if brief.contested else None
        if recording and brief.terms.retest:
            finding = retest(filings.Again.parse(filing, "the filing"), recording, brief.terms, court)
        elif recording:
            document, exhibits = filings.unpack(filing)
            finding = contest(
                filings.Opening.parse(document, "the filing"), exhibits, recording, brief.terms, court
            )
        else:
            document, exhibits = filings.unpack(filing)
            finding, kept = hear(registry.read_claim(document), exhibits, brief.terms, court)
    except InvalidInput as error:
        finding = Finding(outcome="rejected", reason=str(error))
    except MemoryError:
        finding = Finding(outcome="inconclusive", reason="the case needs more memory than the judge allows")
    sealed = sealing.seal(kept, brief.sealing_key, brief.transcript_context) if kept else b""
    clerk.send(calls.Conclusion(finding, sealed))


def main(descriptor: int, memory: int, seconds: int, confined: bool) -> None:
    die_with_parent()
    sandbox.cap(memory, seconds)
    clerk = Channel(Connection(descriptor))
    ours, theirs = Pipe()
    if os.fork() == 0:  # before any secret arrives
        die_with_parent()
        clerk.connection.close()
        ours.close()
        if confined:
            sandbox.confine()
        model_host.serve(Channel(theirs))
    theirs.close()
    try:
        if confined:
            sandbox.confine()
    except DawnError as error:
        clerk.send_error(error)
        return
    clerk.send(calls.Confined())
    hosted = model_host.Hosted(Channel(ours, 8 * limits.INPUT_VALUES + limits.MIB), seconds / 2)
    _decide(clerk, RelayedCourt(clerk, hosted))


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] != "unconfined")
    except (Closed, DawnError):
        os._exit(1)
    except Exception as fault:
        log_fault(fault)
        os._exit(1)
    os._exit(0)
