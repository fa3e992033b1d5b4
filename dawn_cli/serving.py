"""Commands that serve a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from dawn import limits
from dawn.errors import InvalidInput
from dawn_cli.config import AccessLog, ConfigFile, LogFormat, TlsCert, TlsKey, serving
from dawn_cli.owner import (
    Columns,
    DatabaseUrl,
    Kind,
    Labels,
    ModelName,
    OnnxFile,
    Output,
    Pooling,
    Scale,
    Shape,
    Tokenizer,
    model_options,
)
from dawn_cli.shell import Host, Port, Workers, command, group, progress, say, session

if TYPE_CHECKING:
    from dawn.inference.formats.wire import ServedModel

Show = Annotated[str, Option(help="What answers hold: scores, labels, or a number of best scores.")]
Origins = Annotated[
    list[str] | None, Option(help="Let web pages of this origin call it, or of any with *; may be repeated.")
]
Threads = Annotated[int, Option(min=1, max=256, help="The model's threads in each worker.")]

app, gateway = group(""), group("The server that watermarks your model's answers.")
app.add_typer(gateway, name="gateway")


def _ready(url: str, served: "ServedModel") -> None:
    infer = f"{url}/v2/models/{served.name}/infer"
    say(
        {"url": url, "model": served.name, "version": int(served.version)},
        f"Serving {served.name} at {infer}",
    )


def _ready_for_chat(url: str, name: str, version: int) -> None:
    say({"url": url, "model": name, "version": version}, f"Serving {name} at {url}/v1/chat/completions")


@command(gateway)
def up(
    model: ModelName = None,
    host: Host = "127.0.0.1",
    port: Port = 8700,
    workers: Workers = 2,
    threads: Threads = 1,
    rate: Annotated[
        float | None, Option(help="The share of inputs to mark: 0.005, or with a tint none.")
    ] = None,
    grade: Annotated[
        Literal["witnessed", "self-attested"], Option(help="Who makes the draws.")
    ] = "witnessed",
    show: Show = "scores",
    upstream: Annotated[Path | None, Option(help="Proxy the server that this TOML file describes.")] = None,
    trusted_header: Annotated[
        str | None, Option(help="Take the client's name from this header, which your own proxy must set.")
    ] = None,
    dry: Annotated[bool, Option("--dry", help="Count what would be marked, and make no new mark.")] = False,
    hide_latency: Annotated[bool, Option(help="Make unmarked answers as slow as marked ones.")] = True,
    commit_every: Annotated[float, Option(min=0, help="Seconds between commits; 0 for none.")] = 3600,
    database: DatabaseUrl = None,
    cors: Origins = None,
    memo_rows: Annotated[
        int, Option(min=1, max=10**12, help="For how many later rows an unmarked input is remembered.")
    ] = limits.MEMO_ROWS,
    retain_days: Annotated[
        float | None, Option(help="Erase triggers at this age. See first: dawn watermark expire DAYS --dry")
    ] = None,
    config: ConfigFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    log_format: LogFormat = "text",
    access_log: AccessLog = False,
) -> None:
    """Serve the current version of a registered model with its tint or marks, until stopped."""
    from dawn.inference import descriptions
    from dawn.inference.endpoint import Endpoint
    from dawn.service import files
    from victim_api import gateway, registry
    from victim_api.settings import Settings

    settings = Settings(
        home=session.home,
        model=model,
        database=database,
        rate=rate,
        grade=grade,
        show=show,
        upstream=files.read_toml(upstream, Endpoint, descriptions.tidy) if upstream else None,
        trusted_header=trusted_header,
        dry=dry,
        hide_latency=hide_latency,
        commit_seconds=commit_every,
        threads=threads,
        origins=cors or (),
        memo_rows=memo_rows,
        retain_days=retain_days,
    )
    options = serving(tls_cert, tls_key, log_format, access_log)
    if registry.current(session.home, model).card.is_chat:
        from dawn_judge.chat import running

        return running.gateway(settings, host, port, workers, _ready_for_chat, options)
    gateway.up(settings, host, port, workers, _ready, options)


@command(app)
def serve(
    file: OnnxFile,
    host: Host = "127.0.0.1",
    port: Port = 8800,
    workers: Workers = 2,
    threads: Threads = 1,
    labels: Labels = None,
    scale: Scale = None,
    output: Output = None,
    shape: Shape = None,
    show: Show = "scores",
    columns: Columns = None,
    tokenizer: Tokenizer = None,
    embedding: Pooling = None,
    kind: Kind = None,
    name: Annotated[str | None, Option(help="By default the file's stem.")] = None,
    cors: Origins = None,
    config: ConfigFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    log_format: LogFormat = "text",
    access_log: AccessLog = False,
) -> None:
    """Serve a model with no watermark and no keys."""
    from dawn_judge import reading
    from victim_api import registry
    from victim_api.chat import folder
    from victim_api.serving import plain

    given, how = (
        model_options(labels, output, shape, scale, columns, tokenizer, embedding, kind),
        serving(tls_cert, tls_key, log_format, access_log),
    )
    if folder.is_chat(file):
        from dawn_judge.chat import running

        if unapplied := [option for option, value in given.items() if value] + ["show"] * (show != "scores"):
            raise InvalidInput(f"--{unapplied[0]} cannot be applied to a chat model")
        return running.serve(
            session.home, file, name, (host, port), workers, threads, cors or (), _ready_for_chat, how
        )
    options = reading.options_of(**given)
    name = name and registry.name_for(file, name)
    plain.serve(
        session.home,
        reading.onnx_of(file, progress),
        host,
        port,
        _ready,
        workers,
        threads,
        options,
        show,
        name,
        cors or (),
        how,
    )
