"""The parties of the study of chat models. Each slow step is kept in the cache, and done by one process."""

import fcntl
import json
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

from attacks import distillation
from attacks.distillation import Lesson, Recipe, asked
from attacks.training import mixed_precision
from dawn.schemes.chat.design import unfit_as_probe
from dawn.service import cache, files
from dawn.service.home import Home
from dawn_judge.chat.local_model import LocalModel
from dawn_judge.chat.transformers import TintProcessor
from dawn_judge.owner import Owner
from dawn_judge.results import Decision
from experiments import services
from victim_api.chat.completions import Sampling
from victim_api.chat.protection import ChatChoices

CLIENTS = ("reseller", *(f"customer-{number}" for number in range(9)))
_BATCH = 256
_PART = 512  # answers, which are kept together


def folder_of(name: str) -> Path:
    wanted = ["*.json", "*.txt", "*.jinja", "model*.safetensors"]
    return (
        Path(name)
        if Path(name).is_dir()
        else Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns="*/*"))
    )


@dataclass(frozen=True)
class Scene:
    teacher: str
    student: str
    questions: Sequence[str]
    probe_count: int
    answer_tokens: int
    seed: int

    @cached_property
    def _folder(self) -> Path:
        return files.private_folder(cache.folder() / "chat-1" / sha256(repr(self).encode()).hexdigest()[:16])

    @cached_property
    def _shuffled(self) -> list[str]:
        fit = [text for text in dict.fromkeys(self.questions) if not unfit_as_probe(asked(text))]
        return np.random.default_rng(self.seed).permutation(fit).tolist()

    @property
    def probes(self) -> list[str]:
        return self._shuffled[: self.probe_count]

    @property
    def queries(self) -> list[str]:
        """A thief's, none of which is a probe."""
        return self._shuffled[self.probe_count :]

    def kept(self, name: str, make: Callable[[Path], object]) -> Path:
        with (self._folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (path := self._folder / name).exists():
                shutil.rmtree(unfinished := self._folder / f"{name}.unfinished", ignore_errors=True)
                make(files.private_folder(unfinished))
                unfinished.rename(path)
        return path

    def lessons(self, name: str, make: Callable[[], Sequence[Lesson]]) -> list[Lesson]:
        path = self.kept(name, lambda folder: (folder / "lessons.json").write_text(json.dumps(make())))
        return [Lesson(*entry) for entry in json.loads((path / "lessons.json").read_text())]

    @cached_property
    def protected(self) -> Path:
        """The homes of a judge and of the teacher's owner, and the tint that the owner exported."""

        def make(folder: Path) -> None:
            with _joined(folder) as owner:
                choices = ChatChoices(per_client=True, answer_tokens=self.answer_tokens)
                owner.protect(folder_of(self.teacher), self.probes, probes=self.probes, options=choices)
                owner.export(folder / "tint")
                for client in CLIENTS:
                    owner.add_client(client)

        return self.kept("protected", make)

    def teacher_with_tint(self) -> tuple[LocalModel, TintProcessor]:
        model = LocalModel(folder_of(self.teacher))
        return model, TintProcessor(self.protected / "tint", model.tokenizer)

    def answered(
        self, model: LocalModel, questions: Sequence[str], *processors: Callable, temperature: float = 1
    ) -> list[Lesson]:
        """In batches of like length, since a suspect that answers each alone would take ten times as long."""
        found, ordered = {}, sorted(questions, key=len)
        for start in range(0, len(ordered), _BATCH):
            some = ordered[start : start + _BATCH]
            seed = int.from_bytes(sha256(repr((self.seed, some)).encode()).digest()[:4])
            sampling = Sampling(self.answer_tokens, temperature, seed=seed)
            with mixed_precision():
                answers = model.sample(list(map(asked, some)), sampling, *processors)
            for question, tokens in zip(some, answers, strict=True):
                found[question] = Lesson(question, model.decode(tokens), len(tokens) < self.answer_tokens)
        return [found[question] for question in questions]

    def taught(self, count: int, is_tinted: bool) -> list[Lesson]:
        """The teacher's answers to a thief's first queries: with the shared tint alone, or with none."""

        def part(start: int) -> list[Lesson]:
            questions = self.queries[start : min(start + _PART, count)]

            def make() -> list[Lesson]:
                if not is_tinted:
                    return self.answered(LocalModel(folder_of(self.teacher)), questions)
                model, tint = self.teacher_with_tint()
                return self.answered(model, questions, tint)

            return self.lessons(f"{'tinted' if is_tinted else 'clean'}-{start}-{len(questions)}", make)

        return [lesson for start in range(0, count, _PART) for lesson in part(start)]

    def tuned(
        self,
        name: str,
        lessons: Callable[[], Sequence[Lesson]],
        start: Path | None = None,
        recipe: Recipe = distillation.TUNING,
    ) -> Path:
        def make(folder: Path) -> None:
            given, student = lessons(), LocalModel(start or folder_of(self.student))
            distillation.tune(student, given, self.seed, recipe)
            student.model.save_pretrained(folder)
            student.tokenizer.save_pretrained(folder)

        return self.kept(f"student-{name}", make)

    def heard(self, answers: Sequence[Lesson], pooled: bool) -> Decision:
        """By a real judge, as its first case, from a server that gives these answers."""
        with tempfile.TemporaryDirectory() as scratch, _replaying(answers) as url:
            shutil.copytree(self.protected, scratch, dirs_exist_ok=True)
            with _joined(Path(scratch)) as owner:
                suspect = {"url": url, "format": "openai-chat", "model": "suspect", "auth": "Bearer key"}
                return owner.claim(suspect | {"requests_per_second": 1000}, pooled=pooled)


@contextmanager
def _joined(folder: Path) -> Iterator[Owner]:
    court = folder / "court"
    with (
        services.started(court, "chain", "up"),
        services.started(court, "judge", "up", "--allow", "127.0.0.1"),
    ):
        (owner := Owner(folder / "owner")).join(Home(court).judge)
        yield owner


@contextmanager
def _replaying(answers: Sequence[Lesson]) -> Iterator[str]:
    texts = {lesson.question: lesson.answer for lesson in answers}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = texts.get(body["messages"][-1]["content"]) if "messages" in body else None
            self.send_response(404 if text is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
