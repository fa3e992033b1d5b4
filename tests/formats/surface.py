"""The public surface: what docs/interfaces.md lists, with the arguments that each part takes."""

import inspect
import pkgutil
import re
from pathlib import Path
from unittest import mock

import typer.main

from dawn_cli.main import app
from judge import api
from victim_api.serving import routes

PAGE = (Path(__file__).parents[2] / "docs/interfaces.md").read_text()


def commands(command=None, name="dawn", keep=lambda parameter: True):
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        return {name: [each.opts[0] for each in command.params if keep(each)]}
    return {
        key: value
        for word, each in command.commands.items()
        for key, value in commands(each, f"{name} {word}", keep).items()
    }


def functions(keep=lambda parameter: True):
    names = re.findall(r"^\| `((?:dawn|dawn_judge|victim_api|attacks|experiments)\.[\w.]+)", PAGE, re.M)
    found = {name: pkgutil.resolve_name(name) for name in names}
    return {
        name: []
        if inspect.isclass(each) and issubclass(each, Exception)
        else [own.name for own in inspect.signature(each).parameters.values() if keep(own)]
        for name, each in found.items()
    }


def required():
    return commands(keep=lambda each: each.required) | functions(lambda each: each.default is each.empty)


def served():
    apps = {"judge": api.create_app(mock.Mock(), print), "gateway": routes.create_app(mock.Mock(), print)}
    found = {}
    for name, each in apps.items():
        for rule in each.url_map.iter_rules():
            found.setdefault(f"{name} {rule}", []).extend(sorted(rule.methods - {"HEAD", "OPTIONS"}))
    return dict(sorted(found.items()))


def everything():
    return commands() | functions() | served()
