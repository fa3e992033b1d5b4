"""Export a PyTorch classifier the way the gateway and the judge need it."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxscript.optimizer
import torch

from dawn.errors import InvalidInput
from dawn.inference.model import Model
from dawn.service import files


def to_onnx(module: torch.nn.Module, example: Any, path: str | Path) -> Path:
    """Write one self-contained file: in evaluation mode, for any batch size, and checked against PyTorch.

    `example` is a batch of real inputs, as a tensor or an array. The module itself is left as it is.
    """
    module, rows = copy.deepcopy(module).cpu().eval(), torch.as_tensor(example).detach().cpu()
    rows = rows[torch.arange(3) % len(rows)]  # a batch of 1 would be fixed in the graph
    file = exported(module, rows)
    with torch.no_grad():
        expected = module(rows[:2]).numpy()
    if not np.allclose(Model(file)(rows[:2].numpy()), expected, rtol=1e-3, atol=1e-3):
        raise InvalidInput("the exported model does not give the module's scores")
    files.write(Path(path), file)
    return Path(path)


def exported(module: torch.nn.Module, rows: torch.Tensor, optimise: bool = True) -> bytes:
    """Unless it is optimised, the file keeps batch normalisation and the names of the module's weights."""
    noisy = logging.getLogger("torch.onnx")
    level, noisy.level = noisy.level, logging.ERROR
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (rows,),
                input_names=["input"],
                output_names=["scores"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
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
