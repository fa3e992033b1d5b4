"""Ask a model's file as one would ask an API."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from dawn import inputs
from dawn.errors import InvalidInput
from dawn.inference import echo, onnx_file, onnx_tables
from dawn.inference.model import Runner
from dawn.inference.suspect import Suspect
from dawn.inputs import pixels
from dawn.inputs.kind import Preparation
from dawn.inputs.spec import InputSpec
from dawn.outputs import labels
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec

EXHIBIT = "suspect"  # the name under which a claim holds the file


class SuspectFile:
    """Nothing but the file and its description says how it is run, so a verdict that names both is whole."""

    def __init__(self, file: bytes, suspect: Suspect, expected: OutputSpec, sent: InputSpec | None) -> None:
        onnx_file.check_self_contained(file)
        file = onnx_file.without_zip_maps(onnx_file.parse(file))
        try:
            self._runner = Runner(file)
        except InvalidInput:  # it may leave the shape of its input open
            self._runner = Runner(file, sent.shape if sent and suspect.preparation == Preparation() else None)
        self._sent, self._reader = inputs.of(sent) if sent else None, suspect.reader(expected)
        self._output, self._is_prepared = suspect.output, suspect.preparation != Preparation()
        names = self._runner.notes.labels or onnx_tables.class_labels(file)
        self._labels = labels.distinct(names) if names and suspect.label_matching == "names" else []

    def __call__(self, rows: np.ndarray) -> Answers:
        taken, given = self._adapted(rows), {}
        for name in [self._output] if self._output else self._runner.outputs:
            with suppress(InvalidInput):  # an output may have no row for each input
                given[name] = self._runner.run(taken, name)
        if not given:
            raise InvalidInput("the file failed on an input")
        answers = self._reader.read_named(given, self._output, len(rows))
        is_named = answers.scored and self._labels and len(self._labels) == len(answers.names)
        return replace(answers, names=self._labels) if is_named else answers

    def _adapted(self, rows: np.ndarray) -> np.ndarray:
        """A file that says how it takes pixels gets them so, unless the description says otherwise."""
        own, sent = self._runner.input_kind, self._sent
        are_images = sent and sent.spec.scale and own.spec.scale and not self._is_prepared
        if sent and are_images and (sent.spec.scale, sent.spec.shape) != (own.spec.scale, own.spec.shape):
            return own.from_files(list(map(pixels.encode, sent.prepared(rows, Preparation(as_files=True)))))
        return echo.adapted(sent, rows, own)
