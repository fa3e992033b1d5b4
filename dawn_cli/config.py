"""The options that every server takes, and the TOML file that can hold any of a server's options."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_type_hints

from typer import Context, Option

from dawn.errors import InvalidInput, one_line

if TYPE_CHECKING:
    from dawn.service.server import Options


def _load(context: Context, path: Path | None) -> Path | None:
    """The file's values become the defaults, so a flag or a variable still wins."""
    if path is None:
        return None
    from dawn.service import files

    try:
        given = tomllib.loads(files.read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {one_line(error)}") from None
    options = {
        parameter.opts[0][2:]: parameter
        for parameter in context.command.params
        if parameter.opts[0].startswith("--")
    }
    del options["config"]
    hints, defaults = get_type_hints(context.command.callback), dict[str, Any]()
    for key, value in given.items():
        if (option := options.get(key.replace("_", "-"))) is None:
            like = "".join(f": did you mean {near}?" for near in get_close_matches(key, options, 1))
            raise InvalidInput(f"{path}: {one_line(key, 60)} is not an option of this command{like}")
        hint = hints[option.name or ""]
        values = value if isinstance(value, list) and option.multiple else [value]
        kinds = bool if hint is bool else str | int | float
        if option.name in defaults or not all(isinstance(entry, kinds) for entry in values):
            wanted = "true or false, without quotes" if kinds is bool else "one text or number"
            raise InvalidInput(f"{path}: {key} must be given once, as {wanted}")
        if Path in get_args(hint):
            values = [path.parent / Path(str(entry)).expanduser() for entry in values]
        texts = [entry if kinds is bool else str(entry) for entry in values]
        defaults[option.name or ""] = texts if option.multiple else texts[0]
    context.default_map = defaults
    return path


ConfigFile = Annotated[
    Path | None,
    Option(callback=_load, is_eager=True, help="A TOML file of these options, such as: port = 8700"),
]
TlsCert = Annotated[Path | None, Option(help="Serve HTTPS with this PEM certificate chain.")]
TlsKey = Annotated[Path | None, Option(help="Its private key, unless that file holds it.")]
LogFormat = Annotated[Literal["text", "json"], Option(help="Of the log, on standard error.")]
AccessLog = Annotated[bool, Option("--access-log", help="Log every request, and not only failures.")]


def serving(tls_cert: TlsCert, tls_key: TlsKey, log_format: LogFormat, access_log: AccessLog) -> "Options":
    from dawn.service.server import Options

    return Options(tls_cert, tls_key, log_format == "json", access_log)
