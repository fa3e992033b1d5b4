"""The verdict: what the judge signs. It holds no trigger, and does not say who runs the suspect."""

from hashlib import sha256
from typing import ClassVar, Literal

from pydantic import TypeAdapter, ValidationError

from dawn import envelopes
from dawn.errors import InvalidInput
from dawn.messages import Address, Hex16, Hex32, Reply, Tolerant

KIND = "application/vnd.dawn-judge.verdict+json"
RULES = 3  # that this release hears cases under
_FOLDED = "format-2"  # the step in which some stored verdicts carry their newer fields

MarksGrade = Literal["witnessed", "self-attested"]
Grade = Literal["witnessed", "self-drawn", "self-attested"]  # only a tint can be self-drawn
Outcome = Literal["demonstrated", "not-demonstrated", "inconclusive", "rejected", "upheld", "overturned"]

MEANING: dict[Grade, str] = {
    "witnessed": "The judge made the draws, so the bound holds even against a dishonest claimant. "
    "A demonstrated claim shows that this API depends on the answers in a log. It shows no intent, "
    "and whose log it is remains the claimant's word.",
    "self-attested": "The claimant's own key made the draws, so the bound holds against chance only: "
    "a dishonest claimant can forge this grade. It shows no intent, and whose watermark it is remains "
    "the claimant's word.",
}
CREDENTIAL = (
    "The API was asked with a credential that the claimant supplied. A credential can select a model, "
    "so this finding is about what that credential reaches, not about what the API serves to others."
)
FILE = (
    "The suspect is a file that the claimant supplied, and the claimant could have made it. This finding is "
    "about the file with this digest, and says nothing of where it came from."
)
_ADDITIONS = ("file", "route", "api_version", "request", "columns")
_HOLES = {
    1: "Under those rules a dishonest claimant could convict an innocent API, and a client could be named "
    "for marks that others received too.",
    2: "Under those rules a dishonest claimant could convict an innocent API of a tint, or with derived "
    "labels, and a contest of a tint could be decided wrongly.",
}


class NotAVerdict(InvalidInput):
    pass


class Altered(InvalidInput):
    pass


class AnotherJudges(InvalidInput):
    pass


class Entry(Tolerant):
    """A commitment on the board. Of two entries, the one with the lower `order` came first."""

    kind: Literal["model", "watermarks", "verdict"]
    sender: Address
    commitment: Hex32
    order: int
    block: int
    timestamp: int
    count: int
    model: Hex32 | None = None  # of watermarks: the model that they were committed for


class Block(Tolerant):
    """The state of the board that a verdict rests on."""

    chain_id: int
    contract: Address
    number: int
    hash: Hex32


class Step(Tolerant):
    name: str
    result: Literal["passed", "failed", "skipped"]
    detail: str


class Dialled(Tolerant):
    url: str
    model: str | None = None
    format: str

    @property
    def is_file(self) -> bool:
        """Then its `url` is its digest."""
        return self.format == "file"


class Credential(Tolerant):
    header: str
    digest: Hex32  # HMAC-SHA256 of the header's value, keyed with the case's id
    supplied_by: str


class Description(Dialled):
    """All that the claimant said about the suspect which could change an answer."""

    input: str | None = None
    output: str | None = None
    scale: str | None = None
    layout: str
    size: int | None = None
    labels: str
    credential: Credential | None = None
    route: str | None = None
    api_version: str | None = None
    request: str | None = None
    answer: str | None = None
    columns: dict[str, str] | None = None
    scores: str | None = None

    @property
    def additions(self) -> list[str]:
        """Those that a reader of an earlier release would pass over, and so misread the verdict."""
        used = [name for name in _ADDITIONS if (self.is_file if name == "file" else getattr(self, name))]
        return [f"description.{name}" for name in used]


class Peer(Tolerant):
    """Who answered."""

    address: str
    certificate: Hex32 | None = None  # the SHA-256 of its TLS certificate


class PaperTest(Tolerant):
    """DAWN's own test, on the triggers of the strongest log that were shown."""

    triggers: int
    error_rate: float
    tolerance: float
    chance_bits: float  # -log2 of Eq. 3
    below_tolerance: bool


class Effect(Tolerant):
    """How much of a tint the suspect shows. Bits grow with the probes, and say nothing of that."""

    z: float  # in the best view: a standard normal, for an independent suspect
    view: str
    size: float | None = None  # of the tint, as a share of the spread of the suspect's answers; since rules 3
    share_kept: float | None = None  # of rules 2. It rested on the claimant's word, and is not shown.


class LogResult(Tolerant):
    client: Hex16 | None = None  # None: the pooled log, or the shared table
    state: Literal["demonstrated", "dropped", "exhausted", "unfinished"]
    length: int
    tested: int
    unopened: int
    charge: float
    bits: float  # after the charge


class Digests(Tolerant):
    """SHA3-256 of what a recount reads, beside the model."""

    design: Hex32
    answers: Hex32


class Retest(Tolerant):
    """The hearing's inputs, put to the API again. A verdict that holds one decides nothing."""

    recorded: int = 0
    answered: int = 0
    same: int = 0  # answers that are those recorded
    bits: float | None = None  # of a chat API, whose answers are counted again, and not compared


class Finding(Reply):
    """What a hearing or a contest found."""

    known_additions: ClassVar[frozenset[str]] = frozenset(f"description.{name}" for name in _ADDITIONS)

    outcome: Outcome
    reason: str
    grade: Grade | None = None  # None: the filing could not be opened
    steps: list[Step] = []
    suspect: Dialled | None = None
    bits: float = 0.0
    queries: int = 0
    triggers_shown: int = 0
    answers_missing: int = 0
    logs_tested: int = 0
    logs: list[LogResult] = []  # strongest first
    curve: list[tuple[int, float]] = []  # the strongest log's bits after so many triggers
    paper: PaperTest | None = None
    timeline: list[Entry] = []
    scheme: str | None = None  # None: marks, or the filing could not be opened
    description: Description | None = None
    peers: list[Peer] | None = None
    # Clients whose logs reach the threshold on marks that nobody else received. None: that is not known.
    named: list[Hex16] | None = None
    effect: Effect | None = None
    digests: Digests | None = None
    tokens: int | None = None  # that were heard of a chat API
    control: bool | None = None  # in a contest: its filer proved that it runs the API
    retest: Retest | None = None


class Contested(Tolerant):
    case: Hex16
    digest: Hex32


class Verdict(Finding):
    version: Literal[1] = 1
    case: Hex16
    contests: Contested | None = None
    model: Hex32  # the commitment of the model that was brought
    threshold: float
    test: Literal["betting", "paper"]
    meaning: str
    board: Block
    isolation: str
    measurement: Hex32
    issued: int
    contest_until: int | None = None  # at the latest
    contest_days: float | None = None  # from the accused's notice
    rules: int = 1

    @property
    def heard_under(self) -> str:
        said = f"It was heard under rules {self.rules}"
        if self.rules not in _HOLES:
            return f"{said}."
        advice = "Ask for a new hearing before you rely on it."
        return f"{said}, which have a known hole. {_HOLES[self.rules]} {advice}"

    @property
    def has_old_rules(self) -> bool:
        return self.rules in _HOLES

    @property
    def binds_a_dishonest_claimant(self) -> bool:
        """Whether no known hole of its rules applies to this verdict's bound."""
        is_derived = self.description is not None and self.description.labels == "derived"
        return self.rules > 2 or (self.rules == 2 and self.scheme != "tint" and not is_derived)

    @property
    def claim(self) -> str:
        """The case of the claim that this verdict decides, or follows from."""
        return self.contests.case if self.contests else self.case


def digest(payload: bytes) -> bytes:
    """What the board records of a verdict."""
    return sha256(payload).digest()


def verify(envelope: envelopes.Envelope, signing_key: str) -> tuple[Verdict, bytes]:
    """The verdict and its digest, if this judge signed it."""
    payload = envelopes.verify(envelope, signing_key, KIND)
    return _unfolded(Verdict.parse(payload, "the verdict")), digest(payload)


def verify_file(content: str, signing_key: str) -> envelopes.Envelope:
    """A verdict's file, if it holds exactly what this judge wrote, however it is laid out."""
    try:
        envelope = envelopes.Envelope.parse(content, "")
    except InvalidInput:
        raise NotAVerdict("this is neither a signed verdict nor a page that holds one") from None
    if envelope.payloadType != KIND:
        raise NotAVerdict("this is a signed document, but not a verdict")
    try:
        payload = envelopes.verify(envelope, signing_key, KIND)
    except InvalidInput:
        if envelope.signatures and envelopes.key_id(signing_key) not in (
            own.keyid for own in envelope.signatures
        ):
            raise AnotherJudges(
                "it names another judge as its signer, so this judge's key cannot tell whether it is "
                "genuine: check it with the judge that issued it"
            ) from None
        raise Altered("it was changed after it was signed") from None
    if not envelopes.is_bare(content, envelope, signing_key, payload):
        raise Altered("something was changed or added beside the signed part")
    return envelope


def _unfolded(decided: Verdict) -> Verdict:
    if not decided.steps or decided.steps[-1].name != _FOLDED:
        return decided
    try:
        added = TypeAdapter(dict).validate_json(decided.steps[-1].detail)
    except ValidationError:
        raise InvalidInput(f"the verdict's step {_FOLDED} does not hold its newer fields") from None
    return Verdict.parse(dict(decided) | added | {"steps": decided.steps[:-1]}, "the verdict")
