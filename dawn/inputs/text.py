"""A text, or a pair of texts. Its row is its UTF-8, padded."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from dawn import limits
from dawn.bundles import Arrays
from dawn.errors import InvalidInput, TooLarge
from dawn.graphs import Graph
from dawn.inputs import cells, terms
from dawn.inputs.kind import InputKind, Part, Preparation, check_row_count
from dawn.inputs.mapping import Mapping, MappingSpec
from dawn.inputs.spec import InputSpec

IDS, MASK = "input_ids", "attention_mask"

_FIELDS = ({"text"}, {"text", "text_pair"}, {"text", "prompt"})
_NOT_TOKENS = "the model takes a text or a list of texts, and not their tokens"
_LONGER = "the model's owner can allow more with --shape BYTES"
_VOCABULARY = 2048  # the sample's commonest tokens or words, which are the features
_WORD_BYTES = 64
_PLAIN_WORDS = 1024
_HASHED_RUNS = 4093
_SAYINGS = (
    "please tell me why my card was not accepted today",
    "a warm and funny film with a dull ending",
    "how long does it take to send money abroad",
    "the train to the city left ten minutes late",
)


class Text(InputKind):
    is_text, is_tensor = True, False

    @staticmethod
    def fits(spec: InputSpec) -> bool:
        return spec.text is not None

    def rows(self, values: Any) -> np.ndarray:
        if isinstance(values, np.ndarray) and self.holds(values):
            return values
        return self._packed(cells.listed(values))

    def request_rows(self, values: Any) -> np.ndarray:
        check_row_count(len(texts := cells.listed(values)))
        return self._packed(texts)

    def _packed(self, texts: list[Any]) -> np.ndarray:
        if not texts:
            raise InvalidInput(_NOT_TOKENS)
        return cells.as_rows([self._encoded(text) for text in texts], self.size, "a text")

    def _encoded(self, given: Any) -> bytes:
        """From a text, or from an object with `text` and either its `text_pair` or its `prompt`."""
        fields = given if isinstance(given, dict) else {"text": given}
        if set(fields) not in _FIELDS or not all(isinstance(text, str) for text in fields.values()):
            raise InvalidInput(_NOT_TOKENS)
        if "text_pair" in fields and self.spec.text == "string":
            raise InvalidInput("the model takes one text at a time, and no pair")
        if "text_pair" not in fields and self.spec.pairs:
            raise InvalidInput("the model takes a query and a document, as `text` and `text_pair`")
        texts = [
            fields.get("prompt", "") + fields["text"],
            *([fields["text_pair"]] if "text_pair" in fields else []),
        ]
        return self._fitted(
            cells.PROMPTED * ("prompt" in fields), [text.encode(errors="replace") for text in texts]
        )

    def _fitted(self, start: bytes, parts: list[bytes]) -> bytes:
        """A text that is too long for a row is cut, but only if the model then reads the very same tokens."""
        if len(whole := start + cells.PAIRED.join(parts)) <= self.size:
            return whole
        if self.tokenize is None or self.spec.text == "string":
            raise TooLarge(f"a text may have at most {self.size:,} bytes; {_LONGER}")
        if len(whole) > limits.LONG_TEXT_BYTES:
            raise TooLarge(f"a text may have at most {limits.LONG_TEXT_BYTES:,} bytes")
        read, room = self.tokenize(np.frombuffer(whole, np.uint8)[None]), self.size - 2
        # A tokenizer may keep the start or the end, and it matters which text of a pair is the longer.
        shares = [1.0] if len(parts) == 1 else [0.5, 0.6, 0.4]
        for share, from_end in product(shares, (False, True)):
            first = max(int(share * room), room - len(parts[-1]))
            sizes = (first, room - min(first, len(parts[0])))
            kept = (
                part[-size:] if from_end else part[:size] for part, size in zip(parts, sizes, strict=False)
            )
            cut = start + cells.PAIRED.join(part.decode(errors="ignore").encode() for part in kept)
            if np.array_equal(self.tokenize(np.frombuffer(cut, np.uint8)[None]), read):
                return cut
        raise TooLarge(
            f"the tokens that the model reads of a text must lie in {self.size:,} bytes; {_LONGER}"
        )

    def widened(self, rows: np.ndarray) -> np.ndarray:
        is_narrow = (
            rows.dtype == np.uint8 and rows.ndim == 2 and limits.TEXT_BYTES <= rows.shape[1] < self.size
        )
        if not is_narrow or len(rows) * self.size > limits.PROBE_BYTES:
            return rows
        return cells.as_rows(list(map(cells.stripped, rows)), self.size, "a text")

    def from_columns(self, columns: dict[str, Any]) -> np.ndarray:
        if columns.keys() == {"text", "text_pair"}:
            first, second = cells.listed(columns["text"]), cells.listed(columns["text_pair"])
            if len(first) != len(second):
                raise InvalidInput("every column must have one value for each row")
            return self.request_rows(
                [{"text": one, "text_pair": other} for one, other in zip(first, second, strict=True)]
            )
        if len(columns) != 1:
            raise InvalidInput("the model takes one column of texts, or text and text_pair, and not tokens")
        return self.request_rows(*columns.values())

    def from_files(self, files: list[bytes]) -> np.ndarray:
        try:
            return self.request_rows([file.decode("utf-8-sig") for file in files])
        except UnicodeDecodeError:
            raise InvalidInput("the model takes UTF-8 text") from None

    def as_argument(self, rows: np.ndarray) -> list[Any]:
        return self.as_sent(rows)

    def as_tensors(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        texts = np.array(self.texts(rows), object)
        return dict.fromkeys(("text", "text_pair"), texts) if self.spec.pairs else {self.spec.name: texts}

    def texts(self, rows: np.ndarray) -> list[str]:
        """The two of a pair are joined."""
        return [" | ".join(cells.paired(row)) for row in rows]

    def as_sent(self, rows: np.ndarray) -> list[Any]:
        if (rows[:, 0] == cells.PROMPTED[0]).any():
            raise InvalidInput("this server cannot change the model's default prompt")
        each = map(cells.paired, rows)
        return [{"text": parts[0], "text_pair": parts[1]} if parts[1:] else parts[0] for parts in each]

    @property
    def tensors(self) -> dict[str, np.dtype]:
        if self.spec.text == "string":
            return {self.spec.name: np.dtype(object)}
        return dict.fromkeys((IDS, MASK), np.dtype(np.int64))

    def feed(self, rows: np.ndarray) -> list[np.ndarray]:
        if self.spec.text == "string":
            return [np.array(self.texts(rows), object)]
        if self.tokenize is None:
            raise InvalidInput("the model's file holds no tokenizer")
        tokens = self.tokenize(rows).astype(np.int64)
        return [tokens.clip(0), (tokens >= 0).astype(np.int64)]

    def to_bytes(self, row: np.ndarray) -> bytes:
        return cells.stripped(row)

    def from_bytes(self, data: bytes) -> np.ndarray:
        return cells.as_rows([data], self.size, "a stored text")[0]

    def calibrate(self, sample: np.ndarray | None, noise: float | None) -> MappingSpec:
        return MappingSpec(name="robust", noise=[1])

    def robust_mapping(self, key: bytes, spec: MappingSpec) -> Mapping:
        """Sees through letter case and spacing."""
        return Mapping(lambda row: " ".join(self.texts(row[None])[0].casefold().split()).encode())

    def fit_features(self, sample: np.ndarray, random: np.random.Generator) -> Arrays:
        words = _commonest([text.split() for text in self.texts(sample)], _VOCABULARY)
        if not (words := [word for word in words if len(word.encode()) <= _WORD_BYTES]):
            raise InvalidInput("the sample's texts have no word in common")
        settings = {"words": cells.padded(words, _WORD_BYTES, "a word")}
        if self.spec.text == "tokens":
            parts = (self.feed(part) for part in np.array_split(sample, -(-len(sample) // 256)))
            tokens = [own[shown > 0].tolist() for part in parts for own, shown in zip(*part, strict=True)]
            kept = _commonest(tokens, _VOCABULARY)
            settings["tokens"] = np.array(kept, np.int64)
        else:
            common = _commonest([terms.split(text) for text in self.texts(sample)], _VOCABULARY)
            short = [term for term in common if len(term.encode()) <= _WORD_BYTES]
            settings["terms"] = cells.padded(short, _WORD_BYTES, "a word")
        return settings

    def parts(self, sample: np.ndarray, settings: Arrays) -> Iterator[Part]:
        """Each term, and each way of spelling terms, since a model of strings ignores unknown words."""

        def changed(change: Callable[[str], str], rows: np.ndarray) -> list[np.ndarray]:
            texts = (change(text).encode()[: self.size] for text in self.texts(rows))
            return [self._packed([text.decode(errors="ignore") for text in texts])]

        trials = terms.trials(cells.unpadded(settings["terms"])) if "terms" in settings else {}
        return (Part(number, partial(changed, change)) for number, change in trials.items())

    def blinded(self, settings: Arrays, numbers: Collection[int]) -> Arrays:
        known, unread = cells.unpadded(settings["terms"]), set(numbers)
        kept = [f" {at}" if at in unread else term for at, term in enumerate(known)]  # no term has a space
        joiners = terms.joiners(unread) | set(settings.get("joiners", np.zeros(0)).tolist())
        return settings | {
            "terms": cells.padded(kept, _WORD_BYTES, "a word"),
            "joiners": np.array(sorted(joiners), np.int64),
        }

    def validity(self, graph: Graph, inputs: Sequence[str]) -> str | None:
        """Unlike the features, many models read a negative id, or a mask of 2s or 0s, as a usual one."""
        if self.spec.text == "string":
            return None
        ids, mask = map(graph.floats, inputs)
        is_odd = graph(
            "Add",
            graph("Abs", graph("Mul", mask, graph("Sub", mask, 1.0))),
            graph("Mul", graph("Relu", graph("Neg", ids)), graph("Abs", mask)),
        )
        is_valid = graph(
            "And",
            graph("Less", graph.across("ReduceMax", is_odd), 0.5),
            graph("Greater", graph.across("ReduceMax", mask), 0.5),
        )
        return graph("Where", is_valid, 1.0, np.nan)

    def features(self, graph: Graph, inputs: Sequence[str], settings: Arrays) -> str:
        """Which of the commonest tokens the text holds, as a vector of length about 1."""
        if self.spec.text == "string":
            by_terms = "terms" in settings  # a design of format 3 or earlier splits at spaces
            known = cells.unpadded(settings["terms" if by_terms else "words"])
            joiners = settings.get("joiners", np.zeros(0)).tolist()
            pattern = terms.pattern(joiners) if by_terms else r"\S+"
            split: dict[str, Any] = {"mark": 0, "mincharnum": 1, "pad_value": " ", "tokenexp": pattern}
            # A further word, since a batch of empty texts would have no column.
            texts = graph(
                "Concat", graph("Reshape", inputs[0], np.array([-1])), np.array(["a"], object), axis=0
            )
            if by_terms and terms.ignores_case(joiners):
                texts = graph("StringNormalizer", texts, case_change_action="LOWER", locale="C")
            words = graph("Tokenizer", texts, domain="com.microsoft", **split)
            slots = graph.numbered(words, known)
        else:
            known, ids = settings["tokens"].tolist(), graph("Cast", inputs[0], to=TensorProto.INT64)
            table = np.zeros(min(max(known), limits.INPUT_VALUES) + 2, np.int64)
            table[known] = np.arange(1, len(known) + 1)
            # In integers throughout: a runtime that works in bfloat16 rounds every id above 256.
            beyond = np.array(len(table) - 1, np.int64)
            within = graph("Where", graph("Less", ids, beyond), ids, beyond)
            slots = graph(
                "Mul", graph("Gather", table, within), graph("Cast", inputs[1], to=TensorProto.INT64)
            )
        count = graph("Gather", graph("Shape", slots), np.array([0]))
        empty = graph("ConstantOfShape", graph("Concat", count, np.array([len(known) + 1]), axis=0))
        ones = graph("ConstantOfShape", graph("Shape", slots), value=helper.make_tensor("", 1, [1], [1]))
        bag = graph("ScatterElements", empty, slots, ones, axis=1)
        last = -1 if self.spec.text == "string" else 2**62
        bag = graph("Slice", bag, np.array([0, 1]), np.array([last, 2**62]))  # slot 0 holds all the others
        return graph("Div", bag, graph("Sqrt", graph("Add", graph.across("ReduceSum", bag), 1.0)))

    def flat(self, rows: np.ndarray, settings: Arrays) -> np.ndarray:
        slots = {word: at for at, word in enumerate(cells.unpadded(settings["words"][:_PLAIN_WORDS]))}
        bag = np.zeros((len(rows), len(slots)), np.float32)
        for own, text in zip(bag, self.texts(rows), strict=True):
            own[[slots[word] for word in text.split() if word in slots]] = 1
        return bag

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Which runs of three bytes it holds, hashed, without case or spacing. That suits any script."""
        held = np.zeros((len(rows), _HASHED_RUNS), np.float32)
        for own, text in zip(held, self.texts(rows), strict=True):
            codes = np.frombuffer(f" {' '.join(text.casefold().split())} ".encode(), np.uint8).astype(int)
            own[(codes[:-2] * 65_599 + codes[1:-1] * 257 + codes[2:]) % _HASHED_RUNS] = 1
        return held

    def perturbed(
        self, row: np.ndarray, random: np.random.Generator, noise: Sequence[float] = ()
    ) -> np.ndarray:
        """Any change to a text could change its tokens."""
        return row

    def blend(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        blended = []
        for start, end in zip(*(map(str.split, cells.paired(row)) for row in (first, second)), strict=False):
            joined = " ".join(start[: len(start) // 2] + end[len(end) // 2 :]).encode()
            blended.append(joined[: self.size // 2 - 1].decode(errors="ignore").encode())
        return cells.as_rows([cells.PAIRED.join(blended)], self.size, "a text")[0]

    def prepared(self, rows: np.ndarray, wanted: Preparation) -> np.ndarray:
        if wanted not in (Preparation(), Preparation(as_files=True)):
            raise InvalidInput("a text takes no scale, size or layout")
        return rows

    def received(self, prepared: np.ndarray, wanted: Preparation) -> np.ndarray:
        return self.rows(prepared)

    def examples(self, count: int = 16, largest: float = 3) -> np.ndarray:
        random, words = np.random.default_rng(0), " ".join(_SAYINGS).split()
        made = [" ".join(random.choice(words, random.integers(3, 12))) for _ in range(count)]
        return self._as_examples([*_SAYINGS, *made][:count])

    def odd_examples(self, count: int) -> list[np.ndarray]:
        return [self._as_examples([text] * count) for text in (" ".join(_SAYINGS), "no")]

    def _as_examples(self, texts: list[str]) -> np.ndarray:
        pairs = [{"text": _SAYINGS[0], "text_pair": text} for text in texts]
        return self._packed(pairs if self.spec.pairs else texts)


def _commonest(rows: list[list[Any]], most: int) -> list[Any]:
    """Those that occur in at least three rows."""
    counts = Counter(token for row in rows for token in dict.fromkeys(row))
    return [token for token, count in counts.most_common(most) if count >= 3]
