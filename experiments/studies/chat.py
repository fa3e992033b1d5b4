"""Distil students from a tinted chat model, wash the tint out of some, and let a real judge hear each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest

from attacks import chat_forgeries, distillation
from attacks.distillation import Lesson, asked
from dawn.errors import InvalidInput
from dawn.inference.chat_model import Vocabulary
from dawn.schemes.chat import directions
from dawn.schemes.chat.probing import Collected
from dawn.schemes.chat.serving import ServedTint
from dawn.schemes.count import count
from dawn.service.home import Home
from dawn_judge.chat.local_model import LocalModel
from experiments import texts
from experiments.chat_scene import CLIENTS, Scene, folder_of
from experiments.studies import design, display
from experiments.studies.design import Row, Study, Table
from victim_api import registry
from victim_api.chat import kept

SHARES = {"0% tinted": 0, "5% tinted": 0.05, "20% tinted": 0.2, "100% tinted": 1}
SUSPECTS = (
    *("reseller", "reseller with a client's table"),
    *("student", "student, greedy", "student, cancelling", "student of the untinted model"),
    *("the student's base", "another model"),
    *(f"small student, {how}" for how in (*SHARES, "then clean text", "paraphrased")),
)
_HELD_OUT = 128  # of the clean answers, on which a thief's loss is measured
_REVIEW = 'Is this review positive or negative? Answer with one word.\n\n"{}"'
_ASKING = ("Tell me about", "Write a line on", "What do you like about", "Give me a fact about", "Explain")
_THINGS = "rain tea cats jazz maps bread chess rivers stars trains sleep money apples bridges bees glass"


@dataclass(frozen=True, kw_only=True)
class Config(design.Config):
    """Without a folder that holds clinc150 and sst2, it makes questions up and leaves the task out."""

    datasets: tuple[str, ...] = ()
    teacher: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    student: str = "distilbert/distilgpt2"
    other: str = "openai-community/gpt2"  # an unrelated suspect, which also rates the teacher's answers
    paraphraser: str = "google/flan-t5-small"
    suspects: tuple[str, ...] = SUSPECTS
    probes: int = 768
    answer_tokens: int = 64
    queries: int = 5120  # of the main thief
    clean: int = 1024  # answers of the untinted model. The other thieves make as many queries.
    rated: int = 256  # answers, and reviews, on which quality is measured
    forgeries: int = 1000

    def scene(self, seed: int) -> Scene:
        if self.folder:
            if not (self.folder / "clinc150").is_dir():
                raise InvalidInput(f"this study needs the data sets clinc150 and sst2 in {self.folder}")
            questions = texts.clinc150(self.folder / "clinc150")
        else:
            pairs = product(_ASKING, _THINGS.split(), _THINGS.split())
            questions = [f"{start} {first} and {second}" for start, first, second in pairs]
        return Scene(self.teacher, self.student, questions, self.probes, self.answer_tokens, seed)


def trials(config: Config) -> Iterator[Row]:
    yield from ({"forgery": name, "seed": 0} for name in chat_forgeries.FORGERIES)
    for seed in range(config.seeds):
        yield from ({"suspect": name, "seed": seed} for name in config.suspects)
        yield from [{"quality": True, "seed": seed}] * bool(config.rated)


def trial(
    config: Config, seed: int, suspect: str = "", forgery: str = "", quality: bool = False
) -> list[Row]:
    if forgery:
        tests = chat_forgeries.forged(forgery, config.forgeries, np.random.default_rng(seed))
        convicted, most = sum(test.is_proved for test in tests), max(test.bits for test in tests)
        return [{"attempts": len(tests), "demonstrated": convicted, "most_bits": most}]
    scene = config.scene(seed)
    if quality:
        return _quality(config, scene)
    model, processors, taught = _suspect(config, scene, suspect)
    answers = _answers(scene, suspect, model, processors)
    decision = scene.heard(answers, pooled="client" not in suspect)
    found = decision.verdict
    row = {"outcome": found.outcome, "named": ", ".join(decision.clients) or "nobody", "taught": taught}
    row |= {"bits": max((log.bits for log in found.logs if log.client), default=found.bits)}
    row |= {"tokens_heard": found.tokens or 0, "size": found.effect.size if found.effect else 0}
    if "student" in suspect:
        row["loss"] = float(distillation.losses(model(), _clean(config, scene)[1], *processors()).mean())
    return [row | _both_tests(scene, answers)]


def _answers(
    scene: Scene, suspect: str, model: Callable[[], LocalModel], processors: Callable[[], list]
) -> list[Lesson]:
    temperature = 0 if "greedy" in suspect else 1
    return scene.lessons(
        f"answers of {suspect}",
        lambda: scene.answered(model(), scene.probes, *processors(), temperature=temperature),
    )


def _clean(config: Config, scene: Scene) -> tuple[list[Lesson], list[Lesson]]:
    """To train on, and held out."""
    lessons = scene.taught(config.clean, False)
    return lessons[: -min(_HELD_OUT, len(lessons) // 4)], lessons[-min(_HELD_OUT, len(lessons) // 4) :]


def _suspect(
    config: Config, scene: Scene, name: str
) -> tuple[Callable[[], LocalModel], Callable[[], list], int]:
    """Its model and logits processors, which are slow to make, and how many tinted tokens it was taught."""
    if name.startswith("reseller"):
        teacher, tint = scene.teacher_with_tint()
        return lambda: teacher, lambda: [tint.for_client(CLIENTS[0]) if "client" in name else tint], 0
    if name in ("the student's base", "another model"):
        return (
            lambda: LocalModel(folder_of(config.other if name == "another model" else config.student)),
            list,
            0,
        )
    clean, tinted = _clean(config, scene)[0], scene.taught(config.queries, True)
    if name.startswith("small"):
        how = name.partition(", ")[2]
        tinted = tinted[: round(SHARES.get(how, 1) * len(clean))]
        folder = _small_student(config, scene, how, tinted, clean)
    elif "untinted" in name:
        folder, tinted = scene.tuned("clean", lambda: clean[: len(clean) // 2]), []
    else:
        folder = scene.tuned("tinted", lambda: tinted)
    student, vocabulary = LocalModel(folder), Vocabulary.of(_version(scene).file())
    taught = sum(len(vocabulary.encode(lesson.answer)) for lesson in tinted)
    return (
        lambda: student,
        lambda: [distillation.Cancelling(student, tinted, clean)] if "cancelling" in name else [],
        taught,
    )


def _small_student(config: Config, scene: Scene, how: str, tinted: list[Lesson], clean: list[Lesson]) -> Path:
    """It is trained from scratch, with a tokenizer of its own."""
    blank = scene.kept("small", lambda folder: distillation.save_blank_student(folder, clean, scene.seed))
    lessons, recipe = tinted + clean[len(tinted) :], distillation.FROM_SCRATCH
    if how == "paraphrased":
        lessons = scene.lessons(how, lambda: distillation.paraphrased(tinted, config.paraphraser, scene.seed))
    if how == "then clean text":
        blank, lessons = _small_student(config, scene, "100% tinted", tinted, clean), clean
        recipe = recipe._replace(epochs=2)
    return scene.tuned(f"small, {how}", lambda: lessons, blank, recipe)


def _version(scene: Scene) -> registry.Registration:
    return registry.current(Home(scene.protected / "owner"))


def _both_tests(scene: Scene, answers: Sequence[Lesson]) -> Row:
    """On all of the answers. The usual test counts the green ones among the distinct tokens and pairs."""
    version, said = _version(scene), {lesson.question: lesson.answer for lesson in answers}
    chosen, table = kept.design_of(version), kept.tint_of(version).table()
    collected = Collected(
        asked=list(range(len(chosen.probes))), answers=[said[probe[0].content] for probe in chosen.probes]
    )
    look = collected.look(chosen, Vocabulary.of(version.file()), len(chosen.probes))
    residuals = directions.residuals(chosen, look)
    ours = count(residuals.directions(), table.signs(*residuals.rows_and_tokens)).z
    distinct = table.signs(
        *np.divmod(np.unique(directions.places_of(chosen, look.tokens)[0]), residuals.width)
    )
    return {
        "all_tokens": int((look.tokens >= 0).sum()),
        "z": ours,
        "green_list_z": distinct.sum() / math.sqrt(len(distinct)),
    }


def _quality(config: Config, scene: Scene) -> list[Row]:
    """With the shared tint, beside the plain model. Intervals are of 95%."""
    teacher, tint = scene.teacher_with_tint()
    served = ServedTint.read(scene.protected / "tint")
    terms = served.secret.terms.model_copy(update={"client_strength": 0})
    cost = teacher.cost(
        list(map(asked, scene.queries[-32:])),
        replace(served, secret=served.secret.model_copy(update={"terms": terms})),
    )
    rows: list[Row] = [
        {"nats_a_token": cost.nats, "likeliest_changed": 100 * cost.likeliest_changed, "tokens": cost.tokens}
    ]
    rater, right = LocalModel(folder_of(config.other)), _sentiment(config, teacher, tint, terms.strength)
    for name, is_tinted in (("plain", False), ("tinted", True)):
        lessons = scene.taught(config.queries if is_tinted else config.clean, is_tinted)[: config.rated]
        rated = [
            distillation.losses(rater, [lesson._replace(has_ended=False)])
            for lesson in lessons
            if lesson.answer
        ]
        sums, lengths = np.array([(own.sum(), len(own)) for own in rated]).T
        again = np.random.default_rng(0).integers(len(rated), size=(2000, len(rated)))
        low, high = np.quantile(np.exp(sums[again].sum(axis=1) / lengths[again].sum(axis=1)), [0.025, 0.975])
        row = {
            "model": name,
            "perplexity": math.exp(sums.sum() / lengths.sum()),
            "perplexity_from": low,
            "perplexity_to": high,
        }
        row["length"] = lengths.mean()
        rows.append(row)
    for name, is_right in right.items():
        hits = binomtest(int(is_right.sum()), len(is_right))
        low, high = hits.proportion_ci()
        rows.append(
            {
                "model": name,
                "accuracy": 100 * hits.statistic,
                "accuracy_from": 100 * low,
                "accuracy_to": 100 * high,
            }
        )
    return rows


@torch.inference_mode()
def _sentiment(config: Config, teacher: LocalModel, tint: Callable, strength: float) -> dict[str, np.ndarray]:
    """For each review of SST-2, whether the right word is the likelier. Only four signs bear on that."""
    if not config.folder:
        return {}
    start, leads = teacher.tokenizer.encode("The review is", add_special_tokens=False), []
    words = [
        teacher.tokenizer.encode(word, add_special_tokens=False)[0] for word in (" negative", " positive")
    ]
    reviews, labels = (part[: config.rated] for part in texts.sst2(config.folder / "sst2", "dev"))
    for review in reviews:
        fed = torch.tensor(
            [teacher.encode(asked(_REVIEW.format(review))) + start], device=teacher.model.device
        )
        logits = teacher.model(fed, logits_to_keep=1).logits[:, -1].float()
        leads.append([float(own[0, words].diff()) for own in (logits, tint(fed, logits))])
    (plain, tinted), is_positive = np.transpose(leads), np.array(labels) == "1"
    unlucky = [(plain + signs * strength / math.sqrt(2) > 0) == is_positive for signs in (-4, -2, 2, 4)]
    right = {"plain": (plain > 0) == is_positive, "tinted": (tinted > 0) == is_positive}
    return right | {"with the worst signs": min(unlucky, key=np.sum)}


STUDY = Study(
    {
        "quick": Config(
            teacher="distilbert/distilgpt2",
            suspects=("reseller", "small student, 0% tinted"),
            probes=128,
            answer_tokens=24,
            queries=32,
            clean=32,
            rated=0,
            forgeries=20,
        ),
        "cpu": Config(rated=192),
        "paper": Config(seeds=3, probes=2000, clean=5120, rated=872),
    },
    trials,
    trial,
    [
        Table("Hearings", ("suspect", "outcome", "named"), ("taught", "tokens_heard", "bits", "size")),
        Table("Both tests, on the answers to all probes", ("suspect",), ("all_tokens", "z", "green_list_z")),
        Table("A thief's loss on the untinted teacher's answers, in nats a token", ("suspect",), ("loss",)),
        Table("The cost", (), ("tokens", "nats_a_token", "likeliest_changed")),
        Table(
            "Under another model", ("model",), ("perplexity", "perplexity_from", "perplexity_to", "length")
        ),
        Table("SST-2", ("model",), ("accuracy", "accuracy_from", "accuracy_to")),
        Table("Forgeries", ("forgery",), ("attempts", "demonstrated", "most_bits")),
    ],
    {"chat": display.dots("seed", ["suspect"], ["z", "green_list_z"], "standard deviations from chance")},
)
