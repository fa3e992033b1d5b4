"""Export a PyTorch classifier the way the gateway and the judge need it."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxscript.optimizer
import torch

from dawn.errors import InvalidInput
from dawn.inference.model import Runner
from dawn.service import files


def to_onnx(module: torch.nn.Module, example: Any, path: str | Path) -> Path:
    """Write one self-contained file: in evaluation mode, for any batch size, and checked against PyTorch.

    Args:
        module: The classifier, which is left as it is.
        example: A batch of real inputs, as a tensor or an array.
        path: The file to write.

    Returns:
        The path.

    Raises:
        InvalidInput: The module gives no scores, or the file does not give the same.
    """
    module, rows = copy.deepcopy(module).cpu().eval(), torch.as_tensor(example).detach().cpu()
    rows = rows[torch.arange(3) % len(rows)]  # a batch of 1 would be fixed in the graph
    file = exported(module, rows)
    with torch.no_grad():
        expected = _scores(module(rows[:2])).numpy()
    if not np.allclose(
        (own := Runner(file)).run(rows[:2].numpy(), own.choose(None)),
        expected.reshape(2, -1),
        rtol=1e-3,
        atol=1e-3,
    ):
        raise InvalidInput("the exported model does not give the module's scores")
    files.write(Path(path), file, mode=files.ORDINARY)
    return Path(path)


def _scores(given: Any) -> torch.Tensor:
    """A Hugging Face module gives its logits among other things."""
    if isinstance(given, Mapping):
        given = given.get("logits")
    if not isinstance(given := given[0] if isinstance(given, tuple | list) else given, torch.Tensor):
        raise InvalidInput("the module must return its scores as a tensor, or under the name logits")
    return given


class _Scoring(torch.nn.Module):
    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return _scores(self.module(rows))


def exported(
    module: torch.nn.Module,
    rows: torch.Tensor | tuple[torch.Tensor, ...],
    optimise: bool = True,
    inputs: Sequence[str] = ("input",),
    output: str = "scores",
) -> bytes:
    """Unless it is optimised, the file keeps batch normalisation and the names of the module's weights.

    Several `rows` are of tokens, and may have any length.
    """
    sides: dict[int, Any] = {0: torch.export.Dim("batch")}
    if isinstance(rows, tuple):
        sides = {0: "batch", 1: "tokens"}
    elif not isinstance(torch.no_grad()(module)(rows), torch.Tensor):
        module = _Scoring(module).eval()
    noisy = logging.getLogger("torch.onnx")
    level, noisy.level = noisy.level, logging.ERROR
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                rows if isinstance(rows, tuple) else (rows,),
                input_names=list(inputs),
                output_names=[output],
                dynamic_shapes=(sides,) * len(inputs),
                dynamo=True,
                verbose=False,
                optimize=optimise,
            )
    finally:
        noisy.setLevel(level)
    assert program is not None
    if not optimise:
        onnxscript.optimizer.fold_constants(program.model)
        onnxscript.optimizer.remove_unused_nodes(program.model)
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the owner's source
    return graph.SerializeToString()
