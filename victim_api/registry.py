"""A party's registered models. Each version is a folder with the ONNX file and its secrets."""

import re
import secrets
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha3_256
from pathlib import Path
from typing import Any, Literal

import safetensors
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from pydantic import Field

from dawn import bundles, commitments, keyed
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, NotFound
from dawn.inference import onnx_file
from dawn.inference.model import Model, hidden_layer
from dawn.inputs.mapping import Mapping
from dawn.inputs.spec import Scale
from dawn.messages import NAME_PATTERN, Address, Hex32, Message
from dawn.service import files
from dawn.service.home import Home
from dawn.symmetry import lineage
from dawn.symmetry.network import Network
from dawn.symmetry.seeds import Seed
from dawn.verdict import Entry
from victim_api import calibration
from victim_api.intake import models
from victim_api.intake.models import Options, Prepared

_ROLLBACK = "rollback.json"
_TINT = "tint"


class Secrets(Message):
    version: Literal[1] = 1
    owner: Address
    card: str
    salt: Hex32 = Field(repr=False)
    key: Hex32 = Field(repr=False)
    seed: Seed | None = Field(default=None, repr=False)
    source: Hex32 | None = None  # the digest of the owner's file, if that had to be changed
    tinted: bool | None = None  # it was published with a tint, so a folder without one is incomplete


class Rollback(Message):
    """It holds until a version after `newest` is published."""

    version: Literal[1] = 1
    served: int
    newest: int


class Registration:
    """One version of a model. It keeps files by name: the model's, its secrets, and any of its schemes'."""

    def __init__(self, name: str, version: int, folder: Path) -> None:
        self.name, self.version, self.folder = name, version, folder

    @cached_property
    def stored(self) -> Secrets:
        return files.read_secret(self.folder / "registration.json", Secrets)

    def has(self, scheme: str) -> bool:
        return (self.folder / f"{scheme}.bundle").exists()

    def kept(self, scheme: str) -> bytes | None:
        return (self.folder / f"{scheme}.bundle").read_bytes() if self.has(scheme) else None

    def kept_document(self, scheme: str) -> bytes:
        """Of a bundle that it `has`, without reading the arrays."""
        path = self.folder / f"{scheme}.bundle"
        try:
            with safetensors.safe_open(path, "numpy") as bundle:
                return bundle.get_tensor("document").tobytes()
        except safetensors.SafetensorError:
            raise InvalidInput(f"{path} is damaged: restore it from a backup") from None

    def other_version(self, version: int) -> "Registration":
        return Registration(self.name, version, self.folder.with_name(str(version)))

    def keep(self, scheme: str, content: bytes, replace: bool = True) -> None:
        files.write(self.folder / f"{scheme}.bundle", content, replace)

    def opening(self, with_key: bool) -> dict[str, Any]:
        """The fields of a filing that open this model's commitment."""
        stored = self.stored
        return {
            "card": stored.card,
            "salt": stored.salt,
            "seed": stored.seed,
            "key": stored.key if with_key else None,
        }

    @cached_property
    def key(self) -> bytes:
        return bytes.fromhex(self.stored.key)

    @cached_property
    def card(self) -> ModelCard:
        return ModelCard.parse(self.stored.card, f"the card in {self.folder}")

    @cached_property
    def commitment(self) -> bytes:
        stored = self.stored
        return commitments.commit_model(stored.owner, bytes.fromhex(stored.salt), stored.card.encode())

    @cached_property
    def series(self) -> int:
        """Versions that share a key share their triggers, under this number."""
        return int.from_bytes(keyed.derive(self.key, "series")[:6]) >> 1

    @property
    def answers_key(self) -> X25519PrivateKey:
        """It opens the answers that the judge keeps of a hearing."""
        return X25519PrivateKey.from_private_bytes(keyed.derive(self.key, "answers"))

    @property
    def file_name(self) -> str:
        return "model.json" if self.card.is_chat else "model.onnx"

    def pseudonym(self, client: str) -> bytes:
        """All that the judge learns of a client."""
        return keyed.derive(self.key, "client", client.encode())[:16]

    def client_number(self, name_digest: bytes) -> bytes:
        """Of a client's own table. It rests on the digest of the name, which outlasts an erasure."""
        return keyed.derive(self.key, "table", name_digest)[:16]

    def file(self) -> bytes:
        path = self.folder / self.file_name
        content = path.read_bytes()
        if sha3_256(content).hexdigest() != self.card.file:
            raise InvalidInput(f"{path} is not the file that was registered: restore it from a backup")
        return content

    def model(self, threads: int = 1) -> Model:
        if self.card.is_chat:
            raise InvalidInput(f"{self.name} is a chat model, and this is for classifiers and embeddings")
        return Model.of(self.file(), self.card, threads)

    def mapping(self) -> Mapping:
        card, layer = self.card, self.card.mapping.layer
        hidden = hidden_layer(self.file(), layer, card.output, card.input) if layer else None
        return card.input_kind.mapping(self.key, card.mapping, hidden)


class Unpublished(Registration):
    """A version that is held in memory, where no gateway can see it, until it is whole."""

    def __init__(self, name: str, version: int, folder: Path, stored: Secrets, file: bytes) -> None:
        super().__init__(name, version, folder)
        self.stored, self._file, self.bundles = stored, file, dict[str, bytes]()

    def has(self, scheme: str) -> bool:
        return scheme in self.bundles

    def kept(self, scheme: str) -> bytes | None:
        return self.bundles.get(scheme)

    def kept_document(self, scheme: str) -> bytes:
        return bundles.split(self.bundles[scheme], "the bundle")[0]

    def keep(self, scheme: str, content: bytes, replace: bool = True) -> None:
        if replace or scheme not in self.bundles:
            self.bundles[scheme] = content

    def file(self) -> bytes:
        return self._file


def every(home: Home) -> Iterator[Registration]:
    """By name, oldest version first."""
    home.require_whole()
    folders = (path.parent for path in home.models.glob("*/[0-9]*/registration.json"))
    found = [
        Registration(folder.parent.name.replace("+", "/"), int(folder.name), folder) for folder in folders
    ]
    return iter(sorted(found, key=lambda known: (known.name, known.version)))


def versions(home: Home, name: str | None = None, version: int | None = None) -> list[Registration]:
    """Of the named model, or of the only one."""
    found = list(every(home))
    names = sorted({known.name for known in found})
    if not found:
        raise NotFound(f"no model is registered in {home.path}: run `dawn protect`, or `dawn model register`")
    if name not in names and (name is not None or len(names) > 1):
        raise NotFound(f"choose a registered model with --model: {', '.join(names)}")
    found = [known for known in found if name in (None, known.name)]
    if version not in (None, *(known.version for known in found)):
        raise NotFound(f"{found[0].name} has no version {version}; its newest is {found[-1].version}")
    return [known for known in found if version in (None, known.version)]


def current(home: Home, name: str | None = None, version: int | None = None) -> Registration:
    """The given version, or else the one that is served: the newest, unless it has been rolled back."""
    found = versions(home, name, version)
    return found[0] if version else _most_current_first(found)[0]


def most_current_first(home: Home, name: str) -> list[Registration]:
    """The version that is served, then the others from the newest. There are none of a new name."""
    return _most_current_first([version for version in every(home) if version.name == name])


def _most_current_first(oldest_first: Sequence[Registration]) -> list[Registration]:
    found = list(reversed(oldest_first))
    if not found or not (path := found[0].folder.with_name(_ROLLBACK)).exists():
        return found
    rollback = files.read(path, Rollback)
    holds = rollback.newest >= found[0].version
    return sorted(found, key=lambda registration: holds and registration.version != rollback.served)


def is_protected(home: Home, name: str) -> bool:
    """Once any version has a tint, every version that is served must."""
    return any(version.has(_TINT) or version.stored.tinted for version in most_current_first(home, name))


def serve(home: Home, registration: Registration) -> None:
    """Make this published version the one that gateways and exports take."""
    known = most_current_first(home, registration.name)
    if known[0].version != registration.version:
        rollback = Rollback(served=registration.version, newest=max(other.version for other in known))
        files.write(registration.folder.with_name(_ROLLBACK), rollback.to_bytes())


def of_file(home: Home, path: Path, name: str | None = None) -> Registration:
    """The oldest registration of this file, under this name or the first."""
    digest = sha3_256(onnx_file.read(path)).hexdigest()
    found = [
        known
        for known in every(home)
        if digest in (known.card.file, known.stored.source) and name in (None, known.name)
    ]
    if not found:
        raise NotFound(f"{path} is not registered in {home.path}: run `dawn model register` on it")
    return found[0]


def name_for(path: Path, name: str | None) -> str:
    name = name or re.sub(r"[^A-Za-z0-9_.-]+", "-", path.stem).strip("_.-")
    if (
        len(name) > 128
        or name.count("/") > 1
        or not all(re.fullmatch(NAME_PATTERN, part) for part in name.split("/"))
    ):
        raise InvalidInput(
            "give the model a --name of up to 128 letters, digits, dots, dashes and underscores, or org/name"
        )
    return name


def register(
    home: Home,
    model: Path | Prepared,
    name: str | None = None,
    scale: Scale | None = None,
    choice: calibration.Choice = calibration.DEFAULT,
    seed: Seed | None = None,
) -> tuple[Registration, Entry]:
    """Commit a model to the board. Repeating it changes nothing; a changed model is a new version."""
    prepared = model if isinstance(model, Prepared) else models.read(model, Options(scale=scale))
    require_board(home)
    registration = publish(home, draft(home, prepared, name, choice, seed))
    return registration, put_on_board(home, registration.commitment)


def draft(
    home: Home,
    prepared: Prepared,
    name: str | None,
    choice: calibration.Choice,
    seed: Seed | None,
    always_new: bool = False,
) -> Registration:
    """The served or the newest version, if it is this very model. Otherwise the next one, unpublished."""
    name, file, content = name_for(prepared.path, name), prepared.file, _content(prepared, choice)
    if seed:
        _check_seed(seed, _address(home), file)

    known, key = most_current_first(home, name), secrets.token_bytes(32)
    newest = max(known, key=lambda version: version.version, default=None)
    for last in dict.fromkeys((known[0], newest)) if newest else ():
        keeps_marks = _can_keep_marks(last.card, content, choice)
        wanted = content | {"mapping": last.card.mapping} if keeps_marks else content
        if not always_new and all(getattr(last.card, field) == value for field, value in wanted.items()):
            if seed not in (None, last.stored.seed):
                raise InvalidInput(f"{name} is registered already, without this seed: give it another --name")
            return last
    if known and _can_keep_marks(known[0].card, content, choice):
        key, content["mapping"] = known[0].key, known[0].card.mapping

    source = None if prepared.source == content["file"] else prepared.source
    return next_version(home, name, content, file, key, seed, source)


def next_version(
    home: Home,
    name: str,
    content: dict[str, Any],
    file: bytes,
    key: bytes,
    seed: Seed | None = None,
    source: str | None = None,
) -> "Unpublished":
    """`content` is its card, but for the commitments of its key and its seed."""
    owner, salt, known = _address(home), secrets.token_bytes(32), most_current_first(home, name)
    committed = {
        "key": commitments.commit_key(owner, salt, key).hex(),
        "seed": seed and seed.commitment(salt).hex(),
    }
    card = ModelCard.parse(content | committed, "the model")
    if known and known[0].card.is_chat != card.is_chat:
        raise InvalidInput(
            f"{name} is {'no' if card.is_chat else 'a'} chat model: give this one another --name"
        )
    stored = Secrets(
        owner=owner, card=card.model_dump_json(), salt=salt.hex(), key=key.hex(), seed=seed, source=source
    )
    number = 1 + max((version.version for version in known), default=0)
    return Unpublished(name, number, home.models / name.replace("/", "+") / str(number), stored, file)


def _address(home: Home) -> str:
    from ledger import accounts  # slow to import, and a plain server needs no chain

    return accounts.load_or_create(home.account).address


def publish(home: Home, registration: Registration) -> Registration:
    """Make it the served version, in one step. A protected name takes no version without a tint."""
    name, is_tinted = registration.name, registration.has(_TINT)
    if not is_tinted and is_protected(home, name):
        raise InvalidInput(f"{name} is protected, so each version needs a tint: run `dawn protect`")
    if not isinstance(registration, Unpublished):
        serve(home, registration)
        return registration
    stored = registration.stored.model_copy(update={"tinted": is_tinted or None})
    contents = {f"{scheme}.bundle": content for scheme, content in registration.bundles.items()}
    contents |= {registration.file_name: registration.file(), "registration.json": stored.to_bytes()}
    files.write_folder(registration.folder, contents)
    return Registration(name, registration.version, registration.folder)


def require_board(home: Home) -> None:
    from ledger.board import Board

    Board.of(home).check()


def put_on_board(home: Home, commitment: bytes) -> Entry:
    """Unless it is there."""
    from ledger import accounts
    from ledger.board import Board

    return Board.of(home).commit_model(accounts.load_or_create(home.account), commitment)


def card_of(prepared: Prepared) -> ModelCard:
    """As `register` would write it, with no key."""
    return ModelCard.parse(_content(prepared, calibration.DEFAULT) | {"key": "0" * 64}, "the model")


def _content(prepared: Prepared, choice: calibration.Choice) -> dict[str, Any]:
    model, file = prepared.model, prepared.file
    sample = calibration.sample_of(model, file, choice)
    if cause := models.contradiction(model, file, sample):
        raise InvalidInput(f"this model cannot be protected, since {cause}")
    return prepared.described | {"mapping": calibration.mapping_for(model, file, choice, sample)}


def _can_keep_marks(old: ModelCard, new: dict, choice: calibration.Choice) -> bool:
    """Otherwise a thief finds the old marks by asking both versions."""
    # A fresh sample gives slightly other statistics, which is no reason to give the marks up.
    same_noise = choice.noise is None or new["mapping"].noise == old.mapping.noise
    same_mapping = choice.is_default or (new["mapping"].name == old.mapping.name and same_noise)
    same_layers = old.mapping.name != "median" or old.file == new["file"]
    same_input = old.input.model_copy(update={"names": new["input"].names}) == new["input"]
    return same_input and old.labels == new["labels"] and same_mapping and same_layers


def _check_seed(seed: Seed, address: str, file: bytes) -> None:
    """Now, and not in a contest, is when to learn that a seed proves nothing."""
    if seed.owner.lower() != address.lower():
        raise InvalidInput(f"the seed was made for {seed.owner}, but this home's account is {address}")
    if (bits := lineage.origin_bits(seed, Network(file, fold=True))) < lineage.THRESHOLD:
        raise InvalidInput(
            f"the seed shows in this model at {bits:.0f} bits, where {lineage.THRESHOLD:g} are needed: "
            "it is another model's, or training has worn it away"
        )
