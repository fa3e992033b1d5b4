"""What a verdict means, for a reader who was not there. Pages and commands only lay it out.

A scheme supplies its own nouns, as its `Words`.
"""

import math
import re

from dawn import charges, verdict
from dawn.pages import sentence, utc
from dawn.schemes import registry
from dawn.verdict import Outcome
from judge.pages import evidence, history
from judge.pages.record import BoardState, File

_NO_FINDING = "That is no finding for or against anyone."
_CLAIMS: dict[Outcome, tuple[str, str]] = {
    "demonstrated": (
        "The claim is demonstrated",
        "The judge found that this API's answers depend on the claimant's. {0.demonstrated}",
    ),
    "not-demonstrated": (
        "The claim is not demonstrated",
        "{0.not_demonstrated} That is no finding against the API.",
    ),
    "inconclusive": (
        "The case is inconclusive",
        f"The test could not show whether this API's answers depend on the claimant's. {_NO_FINDING}",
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
        "The accused contested a verdict against the API, and lost. It did not show that the API served a "
        "model of its own that is no copy, so that verdict stands.",
    ),
    "overturned": (
        "The contest succeeds: the claim is overturned",
        "The accused contested a verdict against the API, and won. It showed that the API served the "
        "accused's own model, which is no copy. The contested verdict no longer stands.",
    ),
    "inconclusive": (
        "The contest is inconclusive",
        f"The judge could not decide this contest. {_NO_FINDING}",
    ),
    "rejected": (
        "The contest is rejected",
        "This contest did not succeed, and is not known to come from whoever runs the API. So it is not "
        "held against the API's owner.",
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
RESULTS = {"passed": "yes", "failed": "no", "skipped": "not needed"}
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

_GLOSSARY = {
    "API": "A service that answers questions with a machine-learning model, over the internet.",
    "Board": "A public record that nobody can rewrite. It shows who registered something first.",
    "Watermark": "A secret pattern in a model's answers, which a copy of the model learns.",
    "Marks": "A few deliberately wrong answers.",
    "Tint": "A faint change to every answer. All of an owner's customers get its shared tint.",
    "Gateway": "The server with which a model's owner adds a watermark to its own answers.",
    "Seed": "A secret starting point for training a model, with which its maker can prove having made it.",
    "Retest": "The judge asks the API the same questions again. It adds to the record, and decides nothing.",
}


def glossary(page: str) -> dict[str, str]:
    """The words of the trade that a page uses."""
    return {word: told for word, told in _GLOSSARY.items() if re.search(rf"\b{word}\b", page, re.IGNORECASE)}


def one_in(bits: float) -> str:
    """2^bits, rounded down."""
    digits = math.floor(bits * math.log10(2))
    if digits < 6:
        return f"{math.floor(2**bits):,}"
    if digits >= 36:
        return f"a number with {digits + 1} digits"
    names = [["", "thousand", "million"][digits // 3 % 3], *["billion"] * (digits // 9)]
    return " ".join([str(math.floor(2**bits / 1000 ** (digits // 3))), *filter(None, names)])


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
        contest = file.overturning if file.is_set_aside else file.verdict if file.verdict.contests else None
        self._is_challenged = history.is_by_a_challenger(contest) if contest else file.is_set_aside
        self.headline, self.finding = map(self.about_suspect, self._opening())
        self.tone = "warning" if file.is_set_aside else "demonstrated" if self._stands_against else ""

    def about_suspect(self, sentences: str) -> str:
        """Our own words are written for an API and its owner. Most suit a file, or a stranger, as well."""
        sentences = history.as_challenger(sentences) if self._is_challenged else sentences
        return sentences.replace("An API", "A file").replace("API", "file") if self.is_of_file else sentences

    def _opening(self) -> tuple[str, str]:
        found = self._verdict
        if self._file.is_set_aside:
            return "This verdict was overturned", (
                "The judge first found against this API. The accused then showed that the API served the "
                "accused's own model, which is no copy. That first finding no longer stands, and counts "
                "against nobody."
            )
        if found.retest:
            return (
                "A retest at the accused's request",
                f"{history.retested(found.retest)} A retest changes no verdict.",
            )
        headline, said = (_CONTESTS if found.contests else _CLAIMS)[found.outcome]
        return headline, said.format(self.scheme)

    @property
    def parties(self) -> str:
        """Who brought the case, and what they said."""
        found = self._verdict
        filers, models = [], [entry for entry in found.timeline if entry.kind == "model"]
        if found.contests and not found.retest:
            filers = [entry for entry in models if entry.commitment == found.model]
            models = [entry for entry in models if entry not in filers] or models
        if not models:
            return self.about_suspect("The claimant said that an API copies or resells its model.")
        claimed = self.about_suspect(
            f"The claimant, known by the address {models[0].sender}, registered a model on "
            f"{utc(models[0].timestamp)}. It claimed that this API copies or resells that model."
        )
        if found.retest or not found.contests:
            return claimed
        who = (
            "a challenger, which did not prove that it runs the API"
            if history.is_by_a_challenger(found)
            else "the accused, which proved that it runs the API"
        )
        address = f", from the address {filers[0].sender}" if filers else ""
        earlier = "In an earlier case the judge found that the API's answers depend on the claimant's."
        return f"{claimed} {self.about_suspect(earlier)} This contest of that was filed by {who}{address}."

    @property
    def reason(self) -> str:
        """Why it ended so, where the finding leaves that open."""
        found = self._verdict
        if self._file.is_set_aside:
            return self.about_suspect(sentence(later.reason)) if (later := self._file.overturning) else ""
        if found.outcome == "demonstrated" or (
            found.retest and found.retest.answered == found.retest.recorded > 0
        ):
            return ""
        if found.outcome == "not-demonstrated":
            return self.about_suspect(evidence.shortfall(found))
        return sentence(history.as_challenger(found.reason) if self._is_challenged else found.reason)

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
        if self._verdict.outcome in ("upheld", "overturned") and not self._file.is_set_aside:
            return (
                "A contest has no odds of its own. It is decided by the checks below, on the answers that "
                "were recorded at the hearing and on the order of entries on the public board."
            )
        if not self._is_demonstrated:
            return ""
        rare = f"at most once in {one_in(self._verdict.threshold)} cases"
        if self.is_of_file and self._verdict.grade == "witnessed":
            return f"A file that owes nothing to the claimant or its answers would get this verdict {rare}."
        if self._verdict.grade == "self-drawn":
            return (
                f"An API that owes nothing to the claimant's answers would get this verdict {rare}. The "
                "watermark was chosen without a judge, by a lottery that takes a computer about a second. "
                "These odds allow for a dishonest claimant who drew a million times and kept the best. One "
                "who drew ten times as often, or went to ten judges, has ten times the chance."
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
            return [
                "That the API is independent. A copy can lose a watermark, so no odds apply to this outcome."
            ]
        if self._file.claim_fell and found.outcome != "rejected":
            return ["That the claimant acted in bad faith."]
        if not self._stands_against:
            return []
        said = [
            "Who made or published the file."
            if self.is_of_file
            else "Which person or company runs the API, or what they knew or intended.",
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
                f"The verdict against the API, in case {found.claim}, is unchanged. Its page says until when "
                "it can be contested, also a second time. The judge itself orders no penalty."
            ]
        if not self._is_demonstrated:
            return [
                "Nothing is asked of the API's owner. The claimant may try again at any time, though each "
                "attempt takes a little more off its evidence."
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
            said += (
                f" It has {found.contest_days:g} days at most from when it proves to the judge that it runs "
                "the API, or the judge's operator records having served it this verdict."
            )
        return [said, "It can also add a statement. The judge itself orders no penalty."]

    @property
    def offers_steps(self) -> bool:
        return self._is_demonstrated and not self.is_of_file

    @property
    def shows_hearing(self) -> bool:
        return not self._file.is_set_aside

    @property
    def evidence(self) -> list[str]:
        return evidence.paragraphs(self._verdict) if self.shows_hearing else []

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

    def checked(self, subject: str = "Genuine") -> str:
        """The first words of a check."""
        record = self._file.record
        if self._file.is_set_aside:
            return f"{subject}, but overturned"
        if record.board in ("contradicted", "absent"):
            return f"{subject}, but not borne out by the board"
        if not self._stands_against:
            return subject
        known = record.judge_asked or record.board == "recorded"
        return (
            f"{subject}, and it still stands"
            if known
            else f"{subject}, but it may have been overturned since"
        )
