"""Commands on a model's tint."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dawn import limits
from dawn.columns import table
from dawn.errors import InvalidInput
from dawn_cli import owner, shell
from dawn_cli.owner import (
    Columns,
    Kind,
    Labels,
    ModelName,
    ModelVersion,
    OnnxFile,
    Output,
    Pooling,
    Scale,
    SeedFile,
    Shape,
    Tokenizer,
)
from dawn_cli.shell import command, group, say, session

Sample = Annotated[
    Path,
    Option(
        help="2,000 or more typical inputs: .npy, .npz, CSV, Parquet, JSON Lines, a folder of images "
        "or a file of texts. For a chat model, prompts: lines, or JSON Lines of messages."
    ),
]

_NO_JUDGE = (
    "You need no judge until there is a theft: then run `dawn join` and `dawn claim`. Since no judge "
    "witnessed this table, a claim needs about 20 more bits of evidence."
)

app = group("")


@command(app)
def protect(
    file: OnnxFile,
    sample: Sample,
    truth: Annotated[
        Path | None, Option(help="The sample's true classes or values: .npy, CSV, or one a line.")
    ] = None,
    truth_column: Annotated[
        str | None, Option(help="The column of the sample that holds them, or several: a,b.")
    ] = None,
    probes: Annotated[
        Path | None, Option(help="Inputs that a suspect may see. A table gets synthetic ones by default.")
    ] = None,
    accuracy_budget: Annotated[
        float, Option(min=0, max=10, help="Points of accuracy to give up, so that labels carry the tint too.")
    ] = 0,
    label_budget: Annotated[
        float, Option(min=0, max=0.5, help="The same, as a share of the labels that may change.")
    ] = 0,
    keep_threshold: Annotated[
        list[str] | None,
        Option(help="NAME=VALUE, which that class or output will not cross; may be repeated."),
    ] = None,
    monotone: Annotated[
        str | None,
        Option(help="The columns to keep monotone: a,b, or none. By default all that are."),
    ] = None,
    logits: Annotated[
        bool, Option("--logits", help="The scores are logits, of which a softmax chooses one class.")
    ] = False,
    renew: Annotated[
        bool, Option("--renew", help="Make a new version with a new table, where it would keep the old one.")
    ] = False,
    strength: Annotated[
        float | None, Option(min=0.001, max=100, help="By default it is chosen by its cost.")
    ] = None,
    per_client: Annotated[
        bool, Option("--per-client", help="Add a table for each client, so that a claim can name one.")
    ] = False,
    upstream: Annotated[
        Path | None, Option(help="For a chat model: a TOML file that describes your running server.")
    ] = None,
    answer_tokens: Annotated[
        int | None,
        Option(
            min=limits.LEAST_ANSWER_TOKENS,
            max=limits.ANSWER_TOKENS,
            help="For a chat model: how long a hearing's answers are. By default 64.",
        ),
    ] = None,
    dry: Annotated[
        bool, Option("--dry", help="Show the cost on a practice table, and keep nothing.")
    ] = False,
    rehearse: Annotated[
        bool, Option(envvar="DAWN_REHEARSE", help="End with a rehearsal: which copies would be convicted?")
    ] = True,
    max_cost: Annotated[
        list[str] | None,
        Option(help="MEASURE=LIMIT, such as log-loss=0.02: past it, fail and keep nothing. May be repeated."),
    ] = None,
    name: Annotated[str | None, Option(help="By default the file's stem.")] = None,
    labels: Labels = None,
    scale: Scale = None,
    output: Output = None,
    shape: Shape = None,
    seed: SeedFile = None,
    columns: Columns = None,
    tokenizer: Tokenizer = None,
    embedding: Pooling = None,
    kind: Kind = None,
) -> None:
    """Register a model and give it a tint, before anyone can query it. A retrained one inherits its tint."""
    from victim_api.chat import folder
    from victim_api.chat.protection import ChatChoices
    from victim_api.intake import sheets
    from victim_api.tint import forecast
    from victim_api.tint.choices import TintChoices

    kept = (
        None if monotone is None else [] if monotone.strip().casefold() == "none" else sheets.names(monotone)
    )
    is_chat = bool(upstream) or folder.is_chat(file)
    others = {
        "--accuracy-budget": accuracy_budget,
        "--label-budget": label_budget,
        "--keep-threshold": keep_threshold,
        "--monotone": monotone,
        "--logits": logits,
    }
    for option, value in (others if is_chat else {"--answer-tokens": answer_tokens}).items():
        if value:
            raise InvalidInput(f"{option} is {'not' if is_chat else 'only'} for a chat model")
    for_scores = TintChoices(
        strength, label_budget, keep_threshold or (), kept, per_client, logits, accuracy_budget
    )
    done = shell.owner().protect(
        file,
        sample,
        truth=truth,
        truth_column=truth_column,
        probes=probes,
        name=name,
        options=ChatChoices(strength, per_client, answer_tokens, upstream) if is_chat else for_scores,
        renew=renew,
        max_cost=dict(map(_limit, max_cost or ())),
        seed=seed,
        dry=dry,
        rehearse=rehearse,
        **owner.model_options(labels, output, shape, scale, columns, tokenizer, embedding, kind),
    )
    facts, lines = done.report.facts(), done.report.lines()
    if dry:
        return say(facts, "This was a new design on a practice table. Nothing is registered or kept.", *lines)
    version = {"name": done.name, "version": done.version, "commitment": done.commitment, "block": done.block}
    if done.rehearsal:
        facts["rehearsal"] = done.rehearsal.model_dump()
        lines += ["", *forecast.lines(done.rehearsal)]
    elif done.why_not_rehearsed:
        lines += ["", f"There was no rehearsal: {done.why_not_rehearsed}."]
    say(
        version | {"table_version": done.version} | facts,
        f"{done.name} version {done.version} {owner.placed(done.block)}.",
        *lines,
        "",
        "Serve only the tinted model from now on, with `dawn gateway up` or `dawn model export`: whoever "
        "sees both answers to an input learns the tint. A running gateway takes it up on SIGHUP.",
        *[_NO_JUDGE] * (not session.home.judge.exists()),
        f"A claim needs what is in {session.home.path}: keep a `dawn backup` of it.",
    )


def _limit(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    try:
        return name.strip().lower(), float(number)
    except ValueError:
        raise InvalidInput("--max-cost takes a measure and a number, such as log-loss=0.02") from None


@command(owner.model)
def rollback(
    model: ModelName = None,
    to: Annotated[int | None, Option(min=1, help="The version to serve. By default the one before.")] = None,
) -> None:
    """Serve an earlier version again, exactly as it was served, until the next one is published."""
    from victim_api import registry

    own = registry.current(session.home, model, shell.owner().rollback(model=model, to=to))
    say(
        {"name": own.name, "version": own.version},
        f"{own.name} is now at version {own.version}. Send a gateway SIGHUP, or export it again.",
    )


@command(owner.model)
def export(
    file: Annotated[Path, Argument(help="The file to write: ONNX, or for a chat model its tint alone.")],
    model: ModelName = None,
    version: ModelVersion = None,
    drop: Annotated[list[str] | None, Option(help="Leave this output out; may be repeated.")] = None,
) -> None:
    """Write a model with its tint inside, for any ONNX server. The file is as secret as a key."""
    from victim_api import registry

    own = registry.current(session.home, model, version)
    shell.owner().export(file, model=own.name, version=own.version, drop=drop or ())
    say(
        {"file": file, "name": own.name, "version": own.version},
        f"Wrote {file}, which only you can read. It holds the table, so keep it as secret as a key.",
        "Give it to the logits processor of your server, which docs/chat.md lists."
        if own.card.is_chat
        else "It gives everyone the shared tint. Marks and clients' own tables need the gateway.",
    )


@command(app)
def rehearse(
    sample: Sample,
    queries: Annotated[
        int | None,
        Option(min=200, help="How many the thief makes. By default all the sample allows, up to 25,000."),
    ] = None,
    model: ModelName = None,
    version: ModelVersion = None,
) -> None:
    """Copy your tinted model in several ways, and see what each copy would score at a hearing."""
    from victim_api.judge_client import pinned_threshold
    from victim_api.tint import forecast

    done = shell.owner().rehearse(sample, queries=queries, model=model, version=version)
    results = [
        (
            copy.copy_kind,
            "labels" if copy.from_labels else "scores",
            f"{copy.agreement:.1%}",
            f"{copy.bits:.0f}",
            f"demonstrated at {copy.probes:,} probes" if copy.probes else "not demonstrated",
        )
        for copy in done.copies
    ]
    say(
        done.model_dump(),
        f"Copies from {done.queries:,} queries, on a practice table and {done.probes:,} probes:",
        "",
        *table(("copy", "from", "agrees", "bits", "verdict"), results),
        "",
        f"Bits are after the usual charges, and {pinned_threshold(session.home):g} convict.",
        "",
        *forecast.lines(done)[1:],
    )
