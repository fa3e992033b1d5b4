"""The demo: owners, thieves, an innocent rival and forgers, before a real judge on a real chain."""

import json
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from attacks import extraction, filtering, forger, training
from attacks.disguise import disguise
from attacks.forger import Filing, Forger
from dawn import filings
from dawn.errors import InvalidInput
from dawn.inference.suspect import Suspect
from dawn.service import files
from dawn.service.home import Home
from dawn.symmetry.seeds import Seed
from dawn_judge import seeding
from dawn_judge.conversion.pytorch import to_onnx
from dawn_judge.owner import Owner
from experiments import data, models, services
from ledger import accounts
from victim_api import cases, clients, judge_client, registry, schema

RATE = 0.005
QUERIES = 20_000
_PROBES = 2000
_MARK = ".dawn-demo"  # in a folder that the demo may empty


def run(out: Path, mnist_folder: Path | None, report: Callable[[str], None]) -> dict[str, Any]:
    if out.exists() and any(out.iterdir()) and not (out / _MARK).exists():
        raise InvalidInput(f"{out} holds files that the demo did not write: choose another --out")
    mnist = data.mnist(mnist_folder)
    for name in ("homes", "models", "verdicts"):
        shutil.rmtree(out / name, ignore_errors=True)
        (out / name).mkdir(parents=True)
    (out / _MARK).touch()
    (out / "summary.json").unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped
    with ExitStack() as stack:
        summary = _Demo(out, mnist, stack, report).play()
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _file(home: Home, pirate: Forger, filing: Filing) -> str:
    return judge_client.JudgeClient(home).file(filings.pack(*filing), pirate.commitment)


class _Demo:
    def __init__(
        self, out: Path, mnist: data.Dataset, stack: ExitStack, report: Callable[[str], None]
    ) -> None:
        self._out, self._mnist, self._stack, self._report = out, mnist, stack, report
        self._court, self._owner, self._thief, self._pirate, self._leaker = (
            Home(out / "homes" / name) for name in ("court", "owner", "thief", "pirate", "leaker")
        )
        self._cases: list[dict[str, Any]] = []
        self._began = time.monotonic()

    def play(self) -> dict[str, Any]:
        x, y = self._mnist.x_train, self._mnist.y_train
        self._say("The judge's operator trains a shadow model, and starts the chain and the judge.")
        self._save("shadows/shadow", training.train(models.small_cnn, x[50_000:], y[50_000:], 3, seed=1))
        self._start(self._court, "chain", "up")
        self._start(
            self._court, "judge", "up", "--allow", "127.0.0.1", "--shadows", self._out / "models/shadows"
        )
        shutil.copyfile(self._court.judge, self._out / "judge.json")
        for home in (self._owner, self._thief, self._pirate, self._leaker):
            judge_client.join(home, self._out / "judge.json")

        self._say("The owner trains a model from a secret seed. A leaker registers it first, in disguise.")
        seed, address = self._owner.path / "seed.json", accounts.load_or_create(self._owner.account).address
        start = seeding.initialise(models.mnist_3l(), seed, address)
        victim = self._save("victim", training.train(lambda: start, x[:30_000], y[:30_000], 1, seed=2))
        (disguised := self._out / "models/disguised.onnx").write_bytes(disguise(victim.read_bytes(), 6))
        registry.register(self._leaker, disguised, scale="signed")

        self._say(f"The owner registers the model, and serves it with {RATE:.1%} of answers marked.")
        registry.register(self._owner, victim, scale="signed", seed=files.read(seed, Seed))
        store = self._stack.enter_context(closing(schema.connect(self._owner)))
        gateway = self._start(self._owner, "gateway", "up", "--rate", RATE, "--workers", 1)
        as_thief, as_pirate = (
            Suspect(
                url=gateway, model="victim", format="oip-binary", auth=f"Bearer {clients.add(store, name)}"
            )
            for name in ("thief", "pirate")
        )

        self._say(f"The thief makes {QUERIES:,} queries over HTTP, trains a copy, and serves it.")
        stolen = extraction.knockoff(
            extraction.over_http(as_thief, 10), x[30_000 : 30_000 + QUERIES], models.small_cnn, 25, seed=3
        )
        surrogate = self._save("surrogate", stolen)
        registry.register(self._thief, surrogate, scale="signed")
        accusation = self._claim("thief", self._owner, self._serve(surrogate, self._thief), clients=["thief"])

        self._say("A rival trains its own model on the owner's data. The owner accuses it too.")
        innocent = self._serve(
            self._save("innocent", training.train(models.small_cnn, x[:30_000], y[:30_000], 3, seed=4))
        )
        self._claim("innocent", self._owner, innocent, clients=["thief"])

        self._say("The thief contests, with a copy that reached the board after the original.")
        with closing(schema.connect(self._thief)) as own:
            self._decide("thief-contest", self._thief, cases.contest(self._thief, own, accusation, surrogate))

        self._say(
            "A pirate registers a model, collects the owner's marks, and claims them as its own watermark."
        )
        registry.register(
            self._pirate,
            self._save("pirate", training.train(models.mlp, x[:30_000], y[:30_000], 3, seed=5)),
            scale="signed",
        )
        pirate = forger.at_home(self._pirate)
        collected = extraction.over_http(as_pirate, 10)(x[:QUERIES]).argmax(axis=1)
        piracy = self._claim_marks(self._pirate, pirate, as_pirate, collected)
        self._decide("pirate-contest", self._owner, cases.contest(self._owner, store, piracy, victim))

        self._say("The leaker does the same. It registered before the owner, who now needs the seed.")
        leak = self._claim_marks(self._leaker, forger.at_home(self._leaker), as_pirate, collected)
        self._decide("disguised-contest", self._owner, cases.contest(self._owner, store, leak, victim))

        self._say(
            "The pirate asks the rival's API first, lets the witness draw, and opens only the lucky draws."
        )
        lucky = _file(self._pirate, pirate, self._lucky_draws(pirate, innocent))
        self._decide("forged-witnessed", self._pirate, lucky)
        self._play_tint()
        return {"judge_key": "judge.json", "cases": self._cases}

    def _play_tint(self) -> None:
        x, y, vendor = self._mnist.x_train, self._mnist.y_train, Home(self._out / "homes/vendor")
        self._say("A vendor gives its model a tint, and serves it with marks as well.")
        file = self._save("tinted", training.train(models.small_cnn, x[:30_000], y[:30_000], 2, seed=6))
        (owner := Owner(vendor.path)).join(self._out / "judge.json")
        sample, truth = self._mnist.x_test, self._mnist.y_test
        cost = owner.protect(file, sample, truth=truth, probes=x[-_PROBES:], scale="signed").report.facts()[
            "cost"
        ]
        self._say(f"  The tint changes {cost['labels_changed']} labels in {cost['rows']:,}.")
        gateway = self._start(vendor, "gateway", "up", "--rate", RATE, "--workers", 1)
        api = Suspect(
            url=gateway, model="tinted", format="oip-binary", auth=f"Bearer {owner.add_client('thief')}"
        )

        self._say("A careful thief drops every answer that looks wrong, and copies the rest.")
        queries = x[30_000 : 30_000 + QUERIES]
        answers = extraction.probabilities(extraction.over_http(api, 10), queries)
        kept = filtering.out_of_fold(models.small_cnn, queries, answers, 2, seed=7) >= filtering.UNLIKELY
        copy = self._serve(
            self._save("careful", training.train(models.small_cnn, queries[kept], answers[kept], 6, seed=7))
        )
        quickly = {"requests_per_second": 1000}
        self._claim("careful-thief-marks", vendor, copy.model_copy(update=quickly), scheme="marks")
        self._claim("careful-thief", vendor, copy.model_copy(update=quickly), scheme="tint")

        # The first rival was trained just as the vendor's model was, so the judge cannot always clear it.
        self._say("Another rival trains a different network on the vendor's data. The vendor accuses it too.")
        rival = self._serve(
            self._save("rival", training.train(models.mlp, x[:30_000], y[:30_000], 3, seed=8))
        )
        self._claim("tint-innocent", vendor, rival.model_copy(update=quickly), scheme="tint")

    def _claim(self, name: str, home: Home, suspect: Suspect, **options: Any) -> str:
        return self._decide(name, home, Owner(home.path).claim(suspect, **options).verdict.case)

    def _claim_marks(self, home: Home, pirate: Forger, api: Suspect, answers: np.ndarray) -> str:
        """Forge with wrong answers on inputs that are easy, which no shadow model will share."""
        rows, truth = self._mnist.x_train[:QUERIES], self._mnist.y_train[:QUERIES]
        own = np.sort(scores := pirate.model(rows))
        odd = (answers != truth) & (scores.argmax(axis=1) == truth) & (own[:, -1] - own[:, -2] > 4)
        case = _file(
            home, pirate, pirate.self_attested(api, pirate.variants_that_draw(rows[odd], answers[odd]))
        )
        forged = cases.await_verdict(home, case).verdict
        self._say(f"  The self-attested forgery is {forged.outcome}. The owner contests.")
        return case

    def _lucky_draws(self, pirate: Forger, api: Suspect) -> Filing:
        answers = extraction.over_http(api, 10)(self._mnist.x_test).argmax(axis=1)
        differs = answers != pirate.model(self._mnist.x_test).argmax(axis=1)
        rows = self._mnist.x_test[differs]
        records = pirate.records(rows)
        lucky = pirate.draw(records) == answers[differs]
        return pirate.witnessed(api, records[lucky], rows[lucky])

    def _decide(self, name: str, home: Home, case: str) -> str:
        decided, path = Owner(home.path).case(case), f"verdicts/{name}.json"
        verdict = decided.verdict
        for suffix in (".json", ".html"):
            shutil.copyfile(decided.file.with_suffix(suffix), (self._out / path).with_suffix(suffix))
        self._cases.append(
            {"name": name, "verdict": path}
            | verdict.model_dump(include={"outcome", "grade", "bits", "queries"})
        )
        self._say(f"  {name} is {verdict.outcome}: {verdict.reason}.")
        return case

    def _save(self, name: str, model: nn.Module) -> Path:
        path = self._out / "models" / f"{name}.onnx"
        path.parent.mkdir(exist_ok=True)
        self._say(
            f"  {path.stem}: {training.accuracy(model, self._mnist.x_test, self._mnist.y_test):.1%} accurate."
        )
        return to_onnx(model, self._mnist.x_test[:2], path)

    def _serve(self, model: Path, home: Home | None = None) -> Suspect:
        return Suspect(url=self._start(home or self._court, "serve", model, "--workers", 1), model=model.stem)

    def _start(self, home: Home, *arguments: object) -> str:
        return self._stack.enter_context(services.started(home.path, *arguments)).url

    def _say(self, text: str) -> None:
        self._report(f"[{time.monotonic() - self._began:3.0f} s] {text}")
