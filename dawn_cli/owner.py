"""Commands on a party's models, clients and watermarks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from dawn.columns import table
from dawn.errors import DawnError
from dawn_cli.shell import command, group, progress, say, session, shape_of

if TYPE_CHECKING:
    from dawn.service.database import Database
    from dawn_judge.reading import ModelOptions
    from victim_api.status import Status

DatabaseUrl = Annotated[
    str | None, Option(envvar="DAWN_DATABASE", help="A PostgreSQL URL, in place of SQLite.")
]
ModelName = Annotated[str | None, Option(help="Which registered model, if there are several.")]
ModelVersion = Annotated[int | None, Option(help="Which version of it.")]
OnnxFile = Annotated[
    Path, Argument(help="An ONNX, LightGBM, XGBoost or CatBoost file, or a Hugging Face folder.")
]
SeedFile = Annotated[Path | None, Option(help="The seed file from which the model was initialised.")]
Labels = Annotated[Path | None, Option(help="Class names: one a line, numbered or not, or JSON.")]
Output = Annotated[str | None, Option(help="The output that holds the scores, if it is not clear.")]
Shape = Annotated[
    str | None,
    Option(
        help="One input's sides, such as 3,224,224, if the file leaves them open; or a text's most bytes."
    ),
]
Scale = Annotated[
    Literal["unit", "signed", "bytes", "imagenet", "mnist"] | None,
    Option(help="How pixels become numbers: 0 to 1, -1 to 1, 0 to 255, or a data set's normalisation."),
]
Columns = Annotated[
    str | None,
    Option(help="The columns' names in the model's order: a,b,c, or a file whose first line has them."),
]
Tokenizer = Annotated[Path | None, Option(help="The tokenizer.json of an ONNX model of text.")]
Pooling = Annotated[
    Literal["none", "mean", "first"] | None,
    Option("--embedding", help="The ONNX file gives embeddings; this is how to pool its tokens."),
]
Kind = Annotated[
    Literal["classes", "numbers", "tags", "relevance"] | None,
    Option(help="What the model gives, if its file does not show it. A reranker gives relevance."),
]

_KEPT = "It keeps the marks, and the mapping's settings, of the version before."
_UNENCRYPTED = "It holds your keys and triggers, unencrypted: see --recipient."
_DROPPED = (
    "Warning: its input, labels or mapping differ from the version before, so it has new marks. The old ones "
    "still serve for a claim, but a client who asks the same inputs again can find both sets."
)

app = group("")
model, watermark = group("Your models."), group("Your clients' watermarks.")
app.add_typer(model, name="model")
app.add_typer(watermark, name="watermark")


def model_options(
    labels: Labels,
    output: Output,
    shape: Shape,
    scale: Scale,
    columns: Columns,
    tokenizer: Tokenizer,
    embedding: Pooling,
    kind: Kind,
) -> "ModelOptions":
    from victim_api.intake import sheets

    return {
        "labels": labels,
        "output": output,
        "shape": shape_of(shape),
        "scale": scale,
        "columns": sheets.names(columns) if columns else None,
        "tokenizer": tokenizer,
        "embedding": embedding,
        "kind": kind,
    }


def placed(block: int | None) -> str:
    return "is kept in this home" if block is None else f"is on the board in block {block}"


def connect(url: str | None) -> "Database":
    from victim_api import schema

    return schema.connect(session.home, url)


@command(model)
def register(
    file: OnnxFile,
    name: Annotated[
        str | None, Option(help="By default the file's stem. A known name gets a new version.")
    ] = None,
    labels: Labels = None,
    scale: Scale = None,
    output: Output = None,
    shape: Shape = None,
    mapping: Annotated[
        Literal["robust", "identity", "median"] | None,
        Option(help="Which inputs count as copies of each other."),
    ] = None,
    sample: Annotated[
        Path | None, Option(help="Typical inputs; tables need them for a robust mapping.")
    ] = None,
    noise: Annotated[
        float | None, Option(help="The noise that marks should hold under, in the input's units.")
    ] = None,
    seed: SeedFile = None,
    columns: Columns = None,
    tokenizer: Tokenizer = None,
    embedding: Pooling = None,
    kind: Kind = None,
) -> None:
    """Commit a model to the board. Do it before anyone can query the model."""
    from dawn.service import files
    from dawn.symmetry.seeds import Seed
    from dawn_judge import reading
    from victim_api import calibration, publishing, registry
    from victim_api.tint import exhibits

    choice, origin = calibration.Choice(mapping, sample, noise), files.read(seed, Seed) if seed else None
    options = model_options(labels, output, shape, scale, columns, tokenizer, embedding, kind)
    prepared = reading.prepared(file, progress, **options)
    done, entry = publishing.register(session.home, publishing.Request(prepared, name, choice, origin))
    used, block = done.card.mapping.name, entry.block if entry else None
    result: dict[str, object] = {"name": done.name, "version": done.version, "mapping": used}
    result |= {
        "commitment": done.commitment.hex(),
        "order": entry and entry.order,
        "block": block,
    }
    lines = [f"{done.name} version {done.version} {placed(block)}, with the {used} mapping."]
    if exhibits.is_drawn(done):
        first = result["table_version"] = exhibits.table_version(done).version
        lines.append(f"It has the tint of version {first}.")
    if done.version > 1:
        earlier = registry.versions(session.home, done.name)[: done.version - 1]
        kept = result["keeps_marks"] = any(version.key == done.key for version in earlier)
        lines.append(_KEPT if kept else _DROPPED)
    if used == "identity" and not mapping:
        lines.append("Noisy copies of an input will not share its mark. For that, register it with --sample.")
    say(result, *lines, f"A claim needs what is in {session.home.path}: keep a `dawn backup` of it.")


@command(model, "list")
def list_models() -> None:
    """List your models and their versions."""
    from victim_api import registry, schemes

    known = list(registry.every(session.home))
    served = {
        name: registry.current(session.home, name).version
        for name in {registration.name for registration in known}
    }
    found = [
        {
            "name": registration.name,
            "version": registration.version,
            "served": registration.version == served[registration.name],
            "tinted": bool(schemes.table_version(registration)),
            "table_version": schemes.table_version(registration),
            "outputs": registration.card.width,
            "mapping": registration.card.mapping.name,
            "commitment": registration.commitment.hex(),
        }
        for registration in known
    ]
    rows = [["yes" if value is True else value or "no" for value in row.values()] for row in found]
    header = ("model", "version", "served", "tinted", "table of version", "outputs", "mapping", "commitment")
    say({"models": found}, *table(header, rows))


@command(watermark)
def status(model: ModelName = None, version: ModelVersion = None, database: DatabaseUrl = None) -> None:
    """Show for each client whether a claim could succeed yet."""
    from victim_api import registry, status
    from victim_api.marks import losses

    version_served = registry.current(session.home, model, version)
    now = status.of(session.home, connect(database), version_served)
    rows = [
        (
            c.name + " (revoked)" * c.revoked,
            c.queries,
            c.triggers,
            c.shared,
            c.uncommitted,
            c.unwitnessed,
            c.dry,
            c.claim,
            f"{c.copying.strength:.2f}" if c.copying else "",
        )
        for c in now.clients
    ]
    say(
        now.model_dump(),
        f"{now.model} version {now.version}. "
        + ("This home has joined no judge." if now.witness == "none" else f"The witness is {now.witness}."),
        *(["The model has a tint."] if version_served.card.is_chat else _prospects(now)),
        "",
        *table(
            (
                "client",
                "queries",
                "triggers",
                "shared",
                "uncommitted",
                "unwitnessed",
                "dry",
                "claim",
                "copying",
            ),
            rows,
        ),
        *(
            f"Warning: {c.name} may be copying the model: {c.copying.in_words}."
            for c in now.clients
            if c.copying and c.warning
        ),
        *([f"Warning: {losses.warning(now.lost)}."] if now.lost else []),
        *(f"A claim against {notice.url} was demonstrated: {notice.page}" for notice in now.notices),
    )


def _prospects(now: "Status") -> list[str]:
    if not now.tinted:
        return [
            f"A claim needs {now.triggers_possible} triggers if the copy keeps every mark, and "
            f"{now.triggers_likely} if it keeps half.",
            "Some copies keep none. A tint, from `dawn protect`, catches more, and can be rehearsed.",
        ]
    if not now.rehearsal:
        return ["Every answer is tinted. Run `dawn rehearse` to see how many queries make a claim likely."]
    caught = [copy.bits >= now.threshold for copy in now.rehearsal.copies if not copy.from_labels]
    copies = f"{sum(caught)} of {len(caught)} copies were convicted"
    return [
        "Every answer is tinted.",
        f"In the last rehearsal, from {now.rehearsal.queries:,} scores, {copies}.",
    ]


@command(watermark)
def commit(model: ModelName = None, database: DatabaseUrl = None) -> None:
    """Put every client's watermark on the board, in one transaction."""
    from victim_api import watermarks

    done = watermarks.commit(session.home, connect(database), model)
    lines = [
        f"{own.name} version {own.version}: {entry.count} on the board in block {entry.block}."
        for own, entry in done
    ]
    results = [
        {
            "model": registration.name,
            "version": registration.version,
            "root": entry.commitment,
            "watermarks": entry.count,
            "block": entry.block,
        }
        for registration, entry in done
    ]
    say({"commits": results}, *lines or ["There is no trigger to commit yet."])


@command(app)
def backup(
    archive: Path,
    recipient: Annotated[
        list[str] | None,
        Option(help="Encrypt it with age to this public key, age's or SSH's; may be repeated."),
    ] = None,
    database: DatabaseUrl = None,
) -> None:
    """Save keys, models, triggers and verdicts in one archive. Keep it secret."""
    from victim_api import backup

    backup.save(session.home, connect(database), archive, recipient or ())
    note = "Only a recipient's secret key opens it." if recipient else _UNENCRYPTED
    say({"archive": archive, "encrypted": bool(recipient)}, f"Saved {archive}. {note}")


@command(app)
def restore(
    archive: Path,
    identity: Annotated[Path | None, Option(help="The secret key of an encrypted backup.")] = None,
    database: DatabaseUrl = None,
) -> None:
    """Fill an empty home, and an empty database, from a backup."""
    from victim_api import backup, registry
    from victim_api.judge_client import JudgeClient
    from victim_api.marks import losses
    from victim_api.marks.draws import WitnessLink

    backup.restore(session.home, database, archive, identity)
    if not session.home.judge.exists():
        return say({"home": session.home.path, "lost": 0}, f"Restored into {session.home.path}.")
    try:
        judge, store = JudgeClient(session.home), connect(database)
        found = [
            losses.find(store, registration, WitnessLink(judge, registration))
            for registration in registry.every(session.home)
        ]
        lost = sum(len(loss.commitments) for loss in found)
        notes = [f"Warning: {losses.warning(lost)}."] if lost else []
    except DawnError:
        lost, notes = (
            None,
            ["The judge did not answer: see `dawn watermark status` for draws that the backup lacks."],
        )
    say({"home": session.home.path, "lost": lost}, f"Restored into {session.home.path}.", *notes)
