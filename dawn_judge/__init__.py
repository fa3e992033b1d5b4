"""The public surface of dawn-judge. A name is imported on first use, so only those of `lab` need PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attacks.extraction import knockoff as knockoff
    from attacks.extraction import over_http as over_http
    from attacks.extraction import prada as prada
    from attacks.training import train as train
    from dawn.errors import DawnError, InvalidInput, Unavailable
    from dawn.evidence import bits
    from dawn.inference.endpoint import Endpoint
    from dawn_judge.conversion.pytorch import to_onnx as to_onnx
    from dawn_judge.owner import Owner
    from dawn_judge.results import Decision, Protected, Verified
    from dawn_judge.seeding import initialise as initialise
    from dawn_judge.verification import verify
    from experiments.data import mnist as mnist
    from experiments.models import small_cnn as small_cnn
    from victim_api.chat.protection import ChatChoices
    from victim_api.gateway import protect
    from victim_api.tint.choices import TintChoices

# Those that need no extra.
__all__ = [
    "ChatChoices",
    "DawnError",
    "Decision",
    "Endpoint",
    "InvalidInput",
    "Owner",
    "Protected",
    "TintChoices",
    "Unavailable",
    "Verified",
    "bits",
    "protect",
    "verify",
]

_MODULES = {
    "dawn_judge.owner": ("Owner",),
    "dawn_judge.results": ("Decision", "Protected", "Verified"),
    "dawn_judge.verification": ("verify",),
    "victim_api.tint.choices": ("TintChoices",),
    "victim_api.chat.protection": ("ChatChoices",),
    "dawn.errors": ("DawnError", "InvalidInput", "Unavailable"),
    "dawn.evidence": ("bits",),
    "dawn.inference.endpoint": ("Endpoint",),
    "victim_api.gateway": ("protect",),
    "dawn_judge.conversion.pytorch": ("to_onnx",),
    "dawn_judge.seeding": ("initialise",),
    "attacks.extraction": ("knockoff", "over_http", "prada"),
    "attacks.training": ("train",),
    "experiments.data": ("mnist",),
    "experiments.models": ("small_cnn",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:  # a type checker should refuse any other name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dawn_judge' has no attribute {name!r}")
        try:
            return getattr(import_module(_HOMES[name]), name)
        except ModuleNotFoundError as error:
            raise ImportError(f"dawn_judge.{name} needs the lab extra: pip install '.[lab]'") from error

    def __dir__() -> list[str]:
        return sorted(_HOMES)
