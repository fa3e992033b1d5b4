"""Protect and serve a chat model's folder. PyTorch is imported only if the model is to run here."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Flask

from dawn.errors import InvalidInput
from dawn.inference import descriptions
from dawn.inference.chat_model import Vocabulary
from dawn.inference.endpoint import Endpoint
from dawn.schemes.chat.serving import ServedTint
from dawn.service import files, processes, server
from dawn.service.home import Home
from dawn_judge.conversion import folders
from dawn_judge.results import Protected
from victim_api import accusations, publishing, registry
from victim_api.chat import prompts
from victim_api.chat import server as chat_server
from victim_api.chat.protection import Author, ChatChoices, Progress, Protection
from victim_api.chat.server import ChatGateway
from victim_api.chat.upstream import Upstream
from victim_api.serving import metrics
from victim_api.settings import Settings

if TYPE_CHECKING:
    from dawn_judge.chat.local_model import LocalModel

Ready = Callable[[str, str, int], None]  # is told the server's URL, and the model's name and version


def load(folder: Path, tint: ServedTint | None = None, threads: int | None = None) -> "LocalModel":
    try:
        from dawn_judge.chat.local_model import LocalModel
    except ImportError:
        raise InvalidInput(
            "to run a chat model here, install the extra: pip install '.[huggingface]'"
        ) from None
    return LocalModel(folder, tint, threads)


def name_for(folder: Path, name: str | None) -> str:
    return registry.name_for(folder, name or folders.name_of(Path(os.path.abspath(folder))))


def protect(
    home: Home,
    folder: Path,
    name: str | None,
    sample: prompts.Source,
    probes: prompts.Source | None,
    choices: ChatChoices,
    *,
    renew: bool,
    dry: bool,
    max_cost: Mapping[str, float],
    progress: Progress,
) -> Protected:
    @cache
    def author(vocabulary: Vocabulary) -> Author:
        if isinstance(choices.upstream, dict):
            return Upstream(Endpoint.parse(descriptions.tidy(choices.upstream), "the upstream"), vocabulary)
        if choices.upstream:
            return Upstream(files.read_toml(Path(choices.upstream), Endpoint, descriptions.tidy), vocabulary)
        return load(folder)

    read = prompts.read(sample), None if probes is None else prompts.read(probes)
    protection, name = Protection(folder, author, *read, choices, progress), name_for(folder, name)
    if dry:
        publishing.require_cheap(practice := protection.practise(), max_cost)
        return Protected(name, 0, "", None, practice)
    draft = partial(protection.draft, home, name, renew)
    return Protected.of(*publishing.publish_prepared(home, draft, protection.prepare, max_cost, progress))


def gateway(
    settings: Settings, host: str, port: int, workers: int, on_ready: Ready, serving: server.Options
) -> None:
    """Serve until a signal. SIGHUP moves to the current version, if that can be served."""

    def check() -> tuple[str, int]:
        return processes.in_child_process(
            lambda: ((own := ChatGateway(settings, load).version).name, own.version)
        )

    listener = server.listen(host, port)
    with metrics.shared_by_workers():
        on_ready(server.url_of(listener, serving), *check())
        server.run(lambda: ChatGateway(settings, load).start(), listener, workers, serving, check=check)


def serve(
    home: Home,
    folder: Path,
    name: str | None,
    address: tuple[str, int],
    workers: int,
    threads: int,
    origins: Sequence[str],
    on_ready: Ready,
    serving: server.Options,
) -> None:
    """With no tint and no keys."""
    served = name_for(folder, name)

    def create_app() -> Flask:
        accusations.add_routes(
            app := chat_server.create_app(load(folder, None, threads), served, origins), home
        )
        return app

    def check() -> int:
        return processes.in_child_process(lambda: load(folder).context)

    check()
    listener = server.listen(*address)
    on_ready(server.url_of(listener, serving), served, 1)
    server.run(create_app, listener, workers, serving, check=check)
