"""Every sentence about a verdict, for a reader who was not there. Pages and commands only lay it out.

A scheme supplies its own nouns, as its `Words`.
"""

import math
from dataclasses import dataclass

from dawn import charges, verdict
from dawn.pages import sentence, utc
from dawn.schemes import registry
from dawn.verdict import Entry, Outcome, Retest, Verdict
from judge.pages.record import BoardState, File

_NO_FINDING = "That is no finding for or against anyone."
_CLAIMS: dict[Outcome, tuple[str, str]] = {
    "demonstrated": ("The claim is demonstrated", "{0.demonstrated}"),
    "not-demonstrated": (
        "The claim is not demonstrated",
        "{0.not_demonstrated} That is no finding against the API.",
    ),
    "inconclusive": (
        "The case is inconclusive",
        f"The judge could not finish the test, or could not read the API's answers. {_NO_FINDING}",
    ),
    "rejected": (
        "The claim is rejected",
        "What the claimant filed breaks the judge's rules, so no API was judged. That is no finding "
        "against any API.",
    ),
}
_CONTESTS: dict[Outcome, tuple[str, str]] = {
    "upheld": (
        "The contest fails: the claim is upheld",
        "The accused contested a verdict against its API. It did not show that the API served a "
        "model of its own "
        "that is no copy.",
    ),
    "overturned": (
        "The contest succeeds: the claim is overturned",
        "The accused showed that the API served its own model, and no copy. The contested verdict no "
        "longer stands.",
    ),
    "inconclusive": (
        "The contest is inconclusive",
        f"The judge could not decide this contest. {_NO_FINDING}",
    ),
    "rejected": (
        "The contest is rejected",
        "This contest did not succeed, and is not known to come from whoever runs the API. It counts "
        "against nobody.",
    ),
}
_BOARD: dict[BoardState, str] = {
    "unasked": "The public board was not asked.",
    "unreachable": "The public board could not be reached just now.",
    "pending": "The judge is recording it on the public board, which takes a few blocks.",
    "recorded": "It is on the public board, in block {}.",
    "absent": "It is not on the public board. A new verdict takes a few minutes to appear there.",
    "contradicted": "The public board lacks a commitment that it rests on, so do not rely on it.",
}
LOG_STATES = {
    "demonstrated": "reached the bar",
    "exhausted": "fell short",
    "dropped": "dropped early",
    "unfinished": "not tested to its end",
}
RESULTS = {"passed": "yes", "failed": "no", "skipped": "not checked"}
STEPS = {name: title for scheme in registry.SCHEMES for name, title in scheme.words.titles.items()} | {
    "grade": "This kind of claim is accepted",
    "step-2": "Watermark belongs to the model",
    "step-3": "Model on record",
    "control": "Filed by whoever runs the API",
    "own-marks": "Marks of the accused's gateway",
    "rule-2": "Accused's model on record",
    "answers": "Same answers as the API",
    "rule-3": "Accused was first",
    "rule-4": "Order of the models is known",
    "origin": "The accused's seed shows that it made the model",
}


def one_in(bits: float) -> str:
    """2^bits, rounded down."""
    digits = math.floor(bits * math.log10(2))
    if digits < 6:
        return f"{math.floor(2**bits):,}"
    if digits >= 36:
        return f"a number with {digits + 1} digits"
    names = [["", "thousand", "million"][digits // 3 % 3], *["billion"] * (digits // 9)]
    return " ".join([str(math.floor(2**bits / 1000 ** (digits // 3))), *filter(None, names)])


@dataclass(frozen=True)
class Event:
    when: int
    what: str
    detail: str = ""
    quoted: str = ""


class Account:
    """An empty text or list is left off the page."""

    def __init__(self, file: File) -> None:
        self._file, self._verdict = file, file.verdict
        self.scheme = registry.named(file.verdict.scheme).words
        self._stands_against = file.verdict.outcome in ("demonstrated", "upheld") and not file.is_set_aside
        self._is_demonstrated = self._stands_against and not file.verdict.contests
        self._is_self_attested = file.verdict.grade == "self-attested"
        self._binds_claimant = not self._is_self_attested and file.verdict.binds_a_dishonest_claimant
        self.is_of_file = bool(file.verdict.suspect and file.verdict.suspect.is_file)
        self.headline, self.finding = map(self.about_suspect, self._opening())
        self.tone = "warning" if file.is_set_aside else "demonstrated" if self._stands_against else ""

    def about_suspect(self, sentences: str) -> str:
        """Our own words are written for an API, and most of them suit a file as well."""
        return sentences.replace("An API", "A file").replace("API", "file") if self.is_of_file else sentences

    def _opening(self) -> tuple[str, str]:
        found = self._verdict
        if self._file.is_set_aside:
            return "This verdict was overturned", (
                "The judge first found against this API, and the accused then showed that it served its own "
                "model. That first finding no longer stands, and counts against nobody."
            )
        if found.retest:
            return (
                "A retest at the accused's request",
                f"{_retested(found.retest)} A retest changes no verdict.",
            )
        headline, said = (_CONTESTS if found.contests else _CLAIMS)[found.outcome]
        return headline, said.format(self.scheme)

    @property
    def reason(self) -> str:
        """The judge's own note, where the finding leaves the cause open."""
        found = self._verdict
        if self._file.is_set_aside:
            return sentence(later.reason) if (later := self._file.overturning) else ""
        if found.retest and found.retest.answered == found.retest.recorded > 0:
            return ""
        return "" if found.outcome in ("demonstrated", "not-demonstrated") else sentence(found.reason)

    @property
    def warnings(self) -> list[str]:
        found, said = self._verdict, []
        if self._stands_against and self.is_of_file:
            said.append(verdict.FILE)
        if self._stands_against and self._is_self_attested:
            said.append(
                "This claim is self-attested: the claimant chose the watermark itself. A dishonest "
                "claimant can "
                "forge one against an innocent API."
            )
        if self._is_demonstrated and found.threshold < charges.THRESHOLD:
            said.append(f"This judge asks for {found.threshold:g} bits of evidence, fewer than the usual 64.")
        if self._stands_against and found.has_old_rules:
            said.append(found.heard_under)
        return said + [_BOARD["contradicted"]] * (self._file.record.board == "contradicted")

    @property
    def odds(self) -> str:
        if not self._is_demonstrated:
            return ""
        rare = f"at most once in {one_in(self._verdict.threshold)} cases"
        if self.is_of_file and self._verdict.grade == "witnessed":
            return f"A file that owes nothing to the claimant or its answers would get this verdict {rare}."
        if self._verdict.grade == "self-drawn":
            return (
                f"An API that owes nothing to the claimant's answers would get this verdict {rare}. The "
                "watermark was chosen without a judge, by a computation that takes about a second and cannot "
                "be steered. These odds allow for a dishonest claimant who ran it a million times. One who "
                "ran it ten times as often, or went to ten judges, has ten times the chance."
            )
        if self._binds_claimant:
            return (
                "An API that owes nothing to the claimant's answers would get this verdict "
                f"{rare}. The judge "
                "chose the watermark at random, so that holds even if the claimant is dishonest."
            )
        return (
            f"If the claimant was honest, an unrelated API would get this verdict {rare}. If not, "
            "no odds apply."
        )

    @property
    def not_proved(self) -> list[str]:
        found = self._verdict
        if found.retest:
            return [
                "What the API served at the hearing: the accused chose the moment, and the model "
                "that answered."
            ]
        if found.outcome == "not-demonstrated":
            return ["That the API is independent: a copy can lose a watermark."]
        if self._file.claim_fell and found.outcome != "rejected":
            return ["That the claimant acted in bad faith."]
        if not self._stands_against:
            return []
        said = [
            "Who made or published the file."
            if self.is_of_file
            else "Who runs the API, or what they knew or intended.",
            "That the whole model is a copy. The API may have learnt from the claimant's answers at "
            "second hand, "
            "or from data that the claimant planted.",
            "That any law or contract was broken. The judge does not weigh licences, or where "
            "data came from.",
        ]
        said += self.scheme.not_proved
        if found.description and found.description.credential:
            said.append("What the API serves to others: it was asked with a key that the claimant supplied.")
        return said

    @property
    def trusted(self) -> str:
        said = (
            "The judge's operator is trusted: it runs the test and signs the result, and nobody else can "
            "check its machine."
        )
        said += " It ran this case without its usual isolation." * self._verdict.isolation.startswith("none")
        if not self._is_demonstrated:
            return said
        if self.is_of_file:
            return f"{said} The claimant is trusted on where the file came from."
        if self._binds_claimant:
            return f"{said} The claimant is trusted only on which of its clients received which answers."
        return f"{said} The claimant is trusted too, not to have forged its claim."

    @property
    def next_steps(self) -> list[str]:
        file, found = self._file, self._verdict
        if file.claim_fell:
            return ["Nothing more. The claim has been overturned, and the case is closed."]
        if found.contests:
            return [
                f"The claim, case {found.claim}, is unchanged. Its page says until when it can be contested."
            ]
        if not self._is_demonstrated:
            return [
                "Nothing is asked of the API's owner. The claimant may try again, and then needs "
                "more evidence."
            ]
        assert file.contest_until is not None
        if self.is_of_file:
            return [
                "Nobody has been told of this verdict.",
                f"The file's maker can contest it until {utc(file.contest_until)}.",
                "The judge itself orders no penalty.",
            ]
        if self.scheme.no_contest and file.is_open:
            return [
                f"Until {utc(file.contest_until)}, whoever runs this API can ask for a retest. It can "
                "also add a statement.",
                self.scheme.no_contest,
                "The judge itself orders no penalty.",
            ]
        if not file.is_open:
            return [
                f"The time to contest ended on {utc(file.contest_until)}. The accused can still add "
                "a statement."
            ]
        said = (
            f"Until {utc(file.contest_until)}, whoever runs this API can contest this verdict or ask "
            "for a retest."
        )
        if found.contest_days is not None and not file.record.contest_until:
            said += f" Once it is known to have this verdict, it has {found.contest_days:g} days at most."
        return [said, "It can also add a statement. The judge itself orders no penalty."]

    @property
    def offers_steps(self) -> bool:
        return self._is_demonstrated and not self.is_of_file

    @property
    def shows_hearing(self) -> bool:
        return not self._file.is_set_aside

    @property
    def evidence(self) -> list[str]:
        found, tested = self._verdict, self.scheme.tested
        if not (found.logs and self.shows_hearing):
            return []
        best = found.logs[0]
        among = f"{found.queries:,} queries, " * (found.queries != found.triggers_shown)
        said = [
            f"The judge sent {among}{found.triggers_shown:,}{' of them' * bool(among)} {tested}: "
            f"{self.scheme.sent}."
            + f" {found.answers_missing:,} went unanswered." * bool(found.answers_missing)
            + f" The answers hold {found.tokens or 0:,} tokens." * bool(found.tokens)
        ]
        bar = f"Evidence is counted in bits, and a claim needs {found.threshold:g}."
        if not self._is_demonstrated:
            said.append(f"{bar} This one reached {found.bits:.1f}.")
        elif best.tested < best.length:
            said.append(
                f"{bar} The judge stops once it has them, here after {best.tested:,} of "
                f"{best.length:,} {tested}. "
                f"So {found.bits:.1f} is where it stopped, and is no narrow win."
            )
        else:
            said.append(f"{bar} This one reached {found.bits:.1f}, with all {best.length:,} {tested} used.")
        return said + list(filter(None, [self._effect()]))

    def _effect(self) -> str:
        found = self._verdict
        if found.effect and self._is_demonstrated:
            return f"{found.effect.in_words} Chance rarely gives more than 3 standard deviations."
        if found.effect:
            return f"{found.effect.in_words} That is too little for a finding."
        if not found.paper:
            return ""
        said = (
            f"The API gave the marked answer outright to {1 - found.paper.error_rate:.0%} of "
            f"{found.paper.triggers:,} marks."
        )
        if found.test == "paper":
            return (
                f"{said} This judge decides self-attested claims by that share and that number, as the "
                "DAWN paper does."
            )
        if self._is_demonstrated and not found.paper.below_tolerance:
            return f"{said} The evidence also counts marks that show only in its scores."
        if not self._is_demonstrated and found.paper.below_tolerance:
            return f"{said} So few marks do not rule out chance."
        return said

    @property
    def caption(self) -> str:
        said = (
            "The evidence as the test went on. It starts below zero to allow for everything else that the "
            "claimant could have tried."
        )
        return said + " This case was not decided by the curve." * (self._verdict.test == "paper")

    @property
    def naming(self) -> str:
        return (
            self.scheme.naming
            if self._is_demonstrated and any(log.client for log in self._verdict.logs)
            else ""
        )

    @property
    def standing(self) -> str:
        """Of a verdict whose signature is valid."""
        record = self._file.record
        board = _BOARD[record.board].format(record.block)
        if self._file.is_set_aside:
            return f"It has been overturned. {board}"
        if record.board == "contradicted" or not self._stands_against:
            return board
        if record.judge_asked or record.board == "recorded":
            return f"It had not been overturned as of {utc(record.as_of)}. {board}"
        return f"Whether it has been overturned since is not known. {board}"

    @property
    def checked(self) -> str:
        """The first words of a check."""
        record = self._file.record
        if self._file.is_set_aside:
            return "Genuine, but overturned"
        if record.board in ("contradicted", "absent"):
            return "Genuine, but not borne out by the board"
        if not self._stands_against:
            return "Genuine"
        known = record.judge_asked or record.board == "recorded"
        return "Genuine, and it still stands" if known else "Genuine, but it may have been overturned since"

    @property
    def history(self) -> list[Event]:
        file, found = self._file, self._verdict
        events = [
            Event(entry.timestamp, self.commitment(entry), f"Block {entry.block}.")
            for entry in found.timeline
        ]
        events += [
            Event(
                statement.filed,
                "The accused filed this statement. The judge has not checked it, and does not weigh it.",
                f"Signed by {statement.party}.",
                statement.text,
            )
            for statement in file.statements
        ]
        kind = "retest" if found.retest else "contest" if found.contests else "claim"
        events += [Event(file.record.filed, f"This {kind} was filed.")] if file.record.filed else []
        events.append(Event(found.issued, "The judge issued this verdict."))
        events += [Event(later.issued, _followed(later), f"Case {later.case}.") for later in file.later]
        # A chain's clock may run ahead of the judge's, but the commitments came first.
        return events[: len(found.timeline)] + sorted(
            events[len(found.timeline) :], key=lambda event: event.when
        )

    def commitment(self, entry: Entry) -> str:
        found = self._verdict
        if entry.kind == "model":
            accused = found.contests and not found.retest and entry.commitment == found.model
            return f"The {'accused' if accused else 'claimant'} registered a model."
        if not self._is_self_attested:
            return f"The judge recorded its random choices for the watermark: {entry.count:,} in all."
        return f"The claimant recorded its clients' watermarks: {entry.count:,} in all."


def _retested(found: Retest) -> str:
    if not found.answered:
        return "The judge could not get the API to answer the hearing's inputs again."
    if found.bits is not None:
        return (
            f"The judge sent the hearing's {found.recorded:,} prompts again. The {found.answered:,} new "
            f"answers hold {max(found.bits, 0):.1f} bits of evidence."
        )
    return (
        f"The judge sent the hearing's {found.recorded:,} inputs again, and {found.same:,} of the "
        f"{found.answered:,} answers were the same as before."
    )


def _followed(later: Verdict) -> str:
    if later.retest:
        return f"The accused asked for a retest. {_retested(later.retest)}"
    ended = {"overturned": "succeeded, and overturned the claim", "upheld": "failed"}
    return f"A contest {ended.get(later.outcome, 'ended without a decision')}."
