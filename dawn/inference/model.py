"""Run an ONNX model on a batch of its kind of input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

import numpy as np

from dawn import inputs, limits, outputs
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, one_line
from dawn.inference import independence, onnx_file, signature
from dawn.inference.notes import Notes
from dawn.inference.sessions import open_session
from dawn.inference.tokens import Tokens
from dawn.inputs import cells
from dawn.inputs.kind import Tokenize
from dawn.inputs.spec import InputSpec, Scale
from dawn.outputs.kind import OutputKind, OutputSpec

_BATCH_VALUES = 1 << 18  # keeps the activations of one run small
_BATCH_TOKENS = 1024
_TYPES = "token_type_ids"


class Runner:
    """Any output of a file, which must be self-contained: see `onnx_file`."""

    def __init__(
        self,
        file: bytes,
        shape: Sequence[int] | None = None,
        scale: Scale | None = None,
        threads: int = 1,
        spec: InputSpec | None = None,
    ) -> None:
        self._session = session = open_session(file, threads)
        self.notes = Notes.of(session.get_modelmeta().custom_metadata_map)
        notes = self.notes
        self.tokenize = Tokens(notes.tokenizer, notes.prompt or "") if notes.tokenizer else None
        longest = self.tokenize.longest if self.tokenize else 0
        self.input = spec or signature.input_of(session, file, notes, shape, scale, longest)
        self.input_kind = inputs.of(self.input).using(self.tokenize)
        self.outputs = {tensor.name: signature.datatype(tensor) for tensor in session.get_outputs()}
        self._taken = {tensor.name: tensor for tensor in session.get_inputs()}
        self._optional = {tensor.name for tensor in session.get_overridable_initializers()}
        if not self._taken or (self.input_kind.is_tensor and len(self._taken) != 1):
            raise InvalidInput("the model's inputs are not those of its card")
        rank = len(session.get_inputs()[0].shape)
        self._has_batch = not self.input_kind.is_tensor or rank != len(self.input.shape)
        batch = (session.get_inputs()[0].shape or [None])[0] if self._has_batch else 1
        self._fixed_batch = batch if isinstance(batch, int) and batch > 0 else None
        self._may_mix_rows = independence.graph_may_mix_rows(onnx_file.parse(file))
        self._independent: dict[str, bool] = {}

    @property
    def output_kind(self) -> OutputKind:
        return outputs.of(self.answers)

    @property
    def answers(self) -> OutputSpec:
        return OutputSpec(kind=self.notes.output_kind, form=self.notes.form)

    def choose(self, output: str | None, types: Sequence[str] = ("float32", "float64", "float16")) -> str:
        scored = [name for name, datatype in self.outputs.items() if datatype in types]
        usual = [name for name in scored if name in self.output_kind.usual_names]
        choice = [name for name in scored if name == output] if output else usual[:1] or scored
        if not scored:
            raise InvalidInput(
                "the model gives no scores: export it with its probabilities or decision function"
            )
        if len(choice) != 1:
            found = one_line(", ".join(scored))
            raise InvalidInput(
                f"name the output that holds the scores with --output (float outputs: {found})"
            )
        return choice[0]

    def first_row(self, output: str) -> np.ndarray:
        """Of one example, in the output's own shape. A file that fails on two is run a row at a time."""
        rows = self.input_kind.examples(2)
        if self.input_kind.is_tensor:
            rows = np.zeros_like(rows)
        first = self._run(np.resize(rows[:1], (self._fixed_batch or 1, *rows.shape[1:])), output)
        if not self._fixed_batch:
            self._fixed_batch = 1
            with suppress(InvalidInput):
                if self._run(rows, output).size == 2 * first.size:
                    self._fixed_batch = None
        return first[:1] if (self._fixed_batch or 1) > 1 else first

    def _are_rows_independent(self, output: str) -> bool:
        if output not in self._independent:
            together = partial(self._in_batches, output=output, together=True)
            self._independent[output] = not self._may_mix_rows and (
                self._fixed_batch == 1 or independence.answers_ignore_mates(together, self.input_kind)
            )
        return self._independent[output]

    def run(self, rows: np.ndarray, output: str) -> np.ndarray:
        """One output for any number of rows, flattened to (n, values). No row sways another's values."""
        has_mates = len(rows) > 1 and (bool(self._fixed_batch) or 2 * rows[0].size <= _BATCH_VALUES)
        return self._in_batches(rows, output, has_mates and self._are_rows_independent(output))

    def _in_batches(self, rows: np.ndarray, output: str, together: bool) -> np.ndarray:
        """A batch of a fixed size is filled up with repeats."""
        parts, batches = [], list(self._batches(rows) if together else np.arange(len(rows))[:, None])
        for chosen in batches:
            size = self._fixed_batch or len(chosen)
            is_whole = (
                len(batches) == 1 and size == len(rows) and self.tokenize is None
            )  # so it needs no copy
            values = self._run(rows if is_whole else rows[np.resize(chosen, size)], output)
            try:
                parts.append(values.reshape(size, -1)[: len(chosen)])
            except ValueError:
                raise InvalidInput("the model does not give a row for each input") from None
        if len({part.shape[1] for part in parts}) > 1:
            raise InvalidInput("the model's rows differ in length")
        return np.concatenate(parts)[np.argsort(np.concatenate(batches))]

    def _batches(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        if self.tokenize is None or self._fixed_batch or len(rows) == 1:
            size = self._fixed_batch or max(1, _BATCH_VALUES // rows[0].size)
            yield from (np.arange(at, min(at + size, len(rows))) for at in range(0, len(rows), size))
            return
        lengths = (self.tokenize(rows) >= 0).sum(axis=1)  # texts of like length need little padding
        left = np.argsort(-lengths, kind="stable")
        while len(left):
            chosen, left = np.split(left, [max(1, _BATCH_TOKENS // max(1, lengths[left[0]]))])
            yield chosen

    def _run(self, rows: np.ndarray, output: str) -> np.ndarray:
        kind = self.input_kind
        fed = dict(zip(self._taken if kind.is_tensor else kind.tensors, kind.feed(rows), strict=True))
        optional = self._add_token_types(rows, fed) if self.input.text == "tokens" else {}
        try:
            feed = {name: self._as_declared(name, fed) for name in self._taken} | optional
            return np.asarray(self._session.run([output], feed)[0])
        except Exception as error:
            if "alloc" in str(error).lower():
                raise InvalidInput(f"the model ran out of memory on {len(rows)} inputs") from None
            if "unknown category" in str(error).lower():
                raise InvalidInput("the model failed on a category that it does not know") from None
            what = f"an input of shape {list(rows.shape)}" if kind.is_tensor else "an input"
            raise InvalidInput(f"the model failed on {what}") from None

    def _add_token_types(self, rows: np.ndarray, fed: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns them too, if the file takes them only when they are given."""
        assert self.tokenize is not None
        has_pairs = (rows == cells.PAIRED[0]).any()
        types = fed[_TYPES] = (
            self.tokenize.types(rows).astype(np.int64) if has_pairs else 0 * fed["input_ids"]
        )
        if types.any() and self.notes.labels and not self.notes.pairs and _TYPES not in self._taken:
            raise InvalidInput(
                "this model was converted for single texts. For pairs, its owner must delete the converted "
                "file from the cache, and give the folder again"
            )
        return {_TYPES: types} if has_pairs and _TYPES in self._optional else {}

    def _as_declared(self, name: str, fed: dict[str, np.ndarray]) -> np.ndarray:
        declared = self._taken[name]
        if self.input_kind.is_tensor:
            return fed[name] if self._has_batch else fed[name][0]
        if self.input.text != "tokens":
            return fed[name].ravel() if len(declared.shape) == 1 else fed[name].reshape(len(fed[name]), -1)
        values = fed[name]
        if isinstance(length := declared.shape[1], int):  # a longer text would fail, and not be cut silently
            assert self.tokenize is not None
            filler = self.tokenize.pad_id if name == "input_ids" else 0
            values = _padded(values, fed["attention_mask"], length, filler, self.tokenize.pads_left)
        return values.astype(signature.datatype(declared))


def _padded(values: np.ndarray, mask: np.ndarray, length: int, filler: int, on_left: bool) -> np.ndarray:
    padded = np.full((len(values), length), filler)
    for row, own, count in zip(padded, values, mask.sum(axis=1).tolist(), strict=True):
        start = length - count if on_left else 0
        row[start : start + count] = own[:count]
    return padded


class Model(Runner):
    """One whose answers are of a known kind: class scores, an embedding, or numbers."""

    classes = 0

    def __init__(
        self,
        file: bytes,
        output: str | None = None,
        shape: Sequence[int] | None = None,
        scale: Scale | None = None,
        threads: int = 1,
        spec: InputSpec | None = None,
    ) -> None:
        super().__init__(file, shape, scale, threads, spec)
        self.output = self.choose(output)
        # An output that gives the label beside the scores, and whether it is text.
        labelled = [name for name, datatype in self.outputs.items() if datatype in ("int64", "string")]
        labelled = [] if self.output_kind.are_numbers else labelled
        self.label_output: str | None = labelled[0] if labelled else None
        self.text_labels = bool(labelled) and self.outputs[labelled[0]] == "string"
        self.classes = self.first_row(self.output).size  # or the embedding's width
        if not self.output_kind.least_width <= self.classes <= limits.CLASSES:
            raise InvalidInput(
                f"the model must give one score a class, for 2 to {limits.CLASSES}, not for {self.classes}"
            )

    @property
    def answers(self) -> OutputSpec:
        known = super().answers
        names = self.notes.labels if outputs.of(known).are_numbers else None
        return known.model_copy(
            update={"width": self.classes or None, "names": tuple(names) if names else None}
        )

    @classmethod
    def of(cls, file: bytes, card: ModelCard, threads: int = 1) -> Self:
        return cls(file, card.output, threads=threads, spec=card.input)

    def are_rows_independent(self) -> bool:
        """Whether a row is known to get the same scores beside other rows as alone."""
        return super()._are_rows_independent(self.output)

    def _are_rows_independent(self, output: str) -> bool:
        """Its other outputs are run as its scores are, so that a label is rounded as they were."""
        return self.are_rows_independent()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The scores as the model gives them: probabilities or logits."""
        scores = self.run(rows, self.output)
        if scores.shape[1] != self.classes or not np.isfinite(scores).all():
            raise InvalidInput("the model's scores for this input are not finite numbers, one a class")
        return scores


def answerable(model: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """The numbers of the rows that the model takes. A retrained one may no longer know some category."""
    try:
        model(rows)
    except InvalidInput:
        if not (half := len(rows) // 2):
            return np.arange(0)
        return np.concatenate([answerable(model, rows[:half]), half + answerable(model, rows[half:])])
    return np.arange(len(rows))


def tokenizer_of(model: Callable[[np.ndarray], np.ndarray]) -> Tokenize | None:
    return model.tokenize if isinstance(model, Runner) else None


def hidden_layer(file: bytes, layer: str, output: str, spec: InputSpec) -> Callable[[np.ndarray], np.ndarray]:
    """A function that gives one of the model's inner tensors."""
    return partial(Model(onnx_file.with_output(file, layer), output, spec=spec).run, output=layer)
