"""The hearing of a chat model, against the real rules."""

import itertools
from dataclasses import replace
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pytest

from attacks import chat_forgeries
from attacks.chat_forgeries import TERMS, WORDS, Babbler
from dawn import charges
from dawn.errors import InvalidInput, Unavailable
from dawn.filings import Exhibits, Opening
from dawn.inference.chat_model import Vocabulary
from dawn.inference.formats.openai_chat import Turn, text_of
from dawn.schemes import roots
from dawn.schemes.chat import control, directions, echoes, probing, safeguards
from dawn.schemes.chat.design import ChatDesign, unfit_as_probe
from dawn.schemes.chat.directions import Look
from dawn.schemes.chat.table import Table, counted_on
from dawn.schemes.count import counts
from judge.dialler import Dialler
from tests.chat.cases import CHAT_SUSPECT, VICTIM, Claimant, babbled
from tests.support import scripted

ACCENT = np.random.default_rng(0).normal(size=(len(WORDS), len(WORDS) + 1))


def mean_of_the_best(vocabulary, buckets, residuals_of=directions.residuals):
    """Over every table, of the best set of answers that a claimant could let through."""
    random, terms = np.random.default_rng(0), TERMS.model_copy(update={"buckets": buckets})
    answers, references = random.integers(vocabulary, size=(2, 5, 9), dtype=np.int32)
    design = ChatDesign(terms, [[Turn(role="user", content="?")]] * 5, np.ones(vocabulary, bool), references)
    tables, values = np.array(list(itertools.product((-1.0, 1.0), repeat=vocabulary * (1 + buckets)))), []
    for is_answered in map(np.array, itertools.product((True, False), repeat=len(answers))):
        if is_answered.any():
            found = residuals_of(design, Look(np.arange(5), is_answered, answers[is_answered]))
            values.append([2**own.bits for own in counts(found.directions(), tables[:, found.places])])
    return np.max(values, axis=0).mean()


@pytest.mark.parametrize(("vocabulary", "buckets"), [(2, 1), (2, 2), (3, 1), (3, 2)])
def test_the_bound_holds_over_every_table_whichever_answers_are_dropped(vocabulary, buckets):
    assert 0.9 < mean_of_the_best(vocabulary, buckets) <= 1


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda found: replace(found, charge=0),
        lambda found: replace(
            found, **{name: np.tile(getattr(found, name), 4) for name in ("places", "seen", "expected")}
        ),
    ],
    ids=["refusals are free", "a sign has several entries"],
)
def test_that_check_fails_on_a_wrong_count(spoilt):
    assert mean_of_the_best(3, 1, lambda *given: spoilt(directions.residuals(*given))) > 1


@pytest.mark.parametrize("pool", [1, 25, 26, 1000, 10_000])
def test_the_looks_have_a_weight_of_one_in_all(pool):
    assert len(set(probing.looks(pool))) * 2 ** -probing.charge_for_look(pool) == pytest.approx(1)


@pytest.mark.parametrize("forgery", chat_forgeries.FORGERIES)
def test_a_forgery_reaches_b_bits_at_most_once_in_2_to_the_b(forgery):
    tests = chat_forgeries.forged(forgery, 100, np.random.default_rng(0))
    assert all(test.curve for test in tests) and max(test.bits for test in tests) < 10


def test_single_signs_are_those_of_whole_rows_and_are_fair():
    table, rows = Table(b"seed"), np.array([0, 1, 4096])
    whole = 2.0 * np.unpackbits(table.packed(rows, 1000), axis=1)[:, :1000] - 1
    assert (table.signs(rows.repeat(1000), np.tile(np.arange(1000), 3)) == whole.ravel()).all()
    other = Table(b"other").signs(rows.repeat(1000), np.tile(np.arange(1000), 3))
    assert (
        max(abs(whole.mean()), abs((whole[0] * whole[1]).mean()), abs((whole.ravel() * other).mean())) < 0.1
    )
    assert (
        table.packed(rows[:1], 1).tobytes().hex() == "227f0bb449a0ea9a27f4272fc479b56e"
    )  # stored tables must not change


@pytest.mark.parametrize("witnessed", [True, False])
def test_a_reseller_is_demonstrated_from_the_committed_prompts_alone(simulation, witnessed):
    owner = Claimant(simulation, witnessed=witnessed)
    finding, recording = owner.hear(owner.api())
    assert finding.outcome == "demonstrated" and finding.effect.size > 0.1 and recording
    assert finding.tokens == 32 * finding.queries < 32 * 800
    committed = [owner.design.terms.question(prompt).model_dump() for prompt in owner.design.probes]
    assert (
        all(question in committed for question in owner.asked)
        and owner.asked != committed[: len(owner.asked)]
    )
    for_root = np.log2(2 * 3) if witnessed else 20 + np.log2(3 * 4)  # the second log, or the third scheme
    description, looks = charges.for_chat_description(CHAT_SUSPECT), probing.charge_for_look(800)
    assert finding.logs[0].charge == pytest.approx(description + looks + for_root + 1 + np.log2(16 / 15))


def akin(prompt):
    """Another model of the same language."""
    return VICTIM.answer(prompt, shift=lambda logits, previous: logits + ACCENT[previous])


@pytest.mark.parametrize("api", [VICTIM.answer, akin], ids=["the untinted model", "another"])
def test_an_innocent_api_is_not_demonstrated(simulation, api):
    finding, recording = Claimant(simulation).hear(api)
    assert (finding.outcome, finding.queries, recording) == ("not-demonstrated", 800, None)


def test_an_api_is_not_cleared_if_it_would_not_be_convicted_with_the_whole_tint(simulation):
    owner, foreign = Claimant(simulation), Babbler(1)
    assert owner.hear(owner.api(model=foreign))[0].outcome == "inconclusive"
    assert owner.hear(foreign.answer)[0].reason == control.FAILED


def test_only_the_account_that_the_text_came_through_is_named(simulation):
    owner = Claimant(simulation)
    finding = owner.hear(owner.api(client="b"), clients="abc")[0]
    assert (finding.outcome, finding.named, finding.logs_tested) == ("demonstrated", [owner.number("b")], 4)


def test_a_reseller_that_refuses_some_prompts_or_runs_out_of_quota_is_demonstrated(simulation):
    owner, requests = Claimant(simulation), itertools.count()
    api = owner.api(0.5)
    finding = owner.hear(lambda prompt: api(prompt) if crc32(prompt.encode()) % 100 >= 15 else None)[0]
    assert finding.outcome == "demonstrated" and finding.answers_missing
    assert (
        owner.hear(lambda prompt: api(prompt) if next(requests) < 150 else None)[0].outcome == "demonstrated"
    )


@pytest.mark.parametrize(
    ("api", "cause"),
    [
        (lambda prompt: None, "no prompt was answered"),
        (lambda prompt: None if prompt.endswith("77") else VICTIM.answer(prompt), "went unanswered"),
        (lambda prompt: "" if prompt.endswith("77") else VICTIM.answer(prompt), "was empty"),
        (lambda prompt: "\n" if prompt.endswith("77") else VICTIM.answer(prompt), "was empty"),
        (lambda prompt: VICTIM.answer(prompt).split()[0], "too short or too alike"),
        (lambda prompt: VICTIM.answer("always the same"), "too short or too alike"),
        (lambda prompt: VICTIM.answer(prompt, 100), "read only in part"),
    ],
)
def test_an_api_is_not_cleared_by_a_test_that_could_not_have_worked(simulation, api, cause):
    finding = Claimant(simulation).hear(api)[0]
    assert finding.outcome == "inconclusive" and cause in finding.reason


def test_a_table_that_is_spelt_in_the_models_name_convicts_no_api_that_repeats_it(simulation):
    """The name is chosen after the draw. Each answer holds three of its words, so none is influential."""
    owner, free = Claimant(simulation), np.arange(len(WORDS))
    table, name = Table(roots.seed(owner.root)), []
    for _ in range(128):
        rows = (0, 1 + name[-1]) if name else (0,)
        favoured = sum(table.signs(np.full(len(free), row), free) for row in rows)
        name.append(int(free[favoured.argmax()]))
        free = np.delete(free, favoured.argmax())
    words = [WORDS[token] for token in name]
    named = CHAT_SUSPECT.model_copy(
        update={"model": "/".join("-".join(words[at : at + 32]) for at in range(0, 128, 32))}
    )

    def repeating(prompt):
        return " ".join(words[crc32(prompt.encode()) % 126 :][:3])

    assert owner.hear(repeating)[0].outcome == "demonstrated"  # as a model that had learnt those words
    finding = owner.hear(repeating, suspect=named)[0]
    assert finding.outcome == "inconclusive" and "claimant's own request" in finding.reason


def test_a_reseller_gains_nothing_by_repeating_its_models_name(simulation):
    owner, named = Claimant(simulation), CHAT_SUSPECT.model_copy(update={"model": "acme-assistant"})
    tinted = owner.api()
    assert (
        owner.hear(lambda prompt: f"Acme Assistant: {tinted(prompt)}", suspect=named)[0].outcome
        == "demonstrated"
    )


def test_a_tint_too_weak_for_a_reseller_clears_nobody(simulation):
    owner = Claimant(simulation, babbled(100))
    finding = owner.hear(owner.api(strength=0.1), nats=0.0025)[0]
    assert finding.outcome == "inconclusive" and "even a reseller" in finding.reason


def test_a_reseller_is_not_cleared_where_the_models_doubt_lies_in_a_few_common_words(simulation):
    """The prompt fixes every other word. The control alone would find its tint in those rare ones."""
    words, common, random = [a + b for a in WORDS[:20] for b in WORDS[:400]], 300, np.random.default_rng(0)
    prompts, step = [f"question {number}" for number in range(1000)], 0.05 / np.sqrt(2)

    def answer(prompt, table=None):
        written = np.random.default_rng(crc32(prompt.encode())).integers(common, len(words), 32)
        logits = random.gumbel(size=(16, common))
        if table:
            rows = np.append(0, 1 + written[::2] % TERMS.buckets)
            signs = 2.0 * np.unpackbits(table.packed(rows, common), axis=1)[:, :common] - 1
            logits += step * (signs[0] + signs[1:])
        written[1::2] = logits.argmax(axis=1)
        return " ".join(words[token] for token in written)

    design = chat_forgeries.design_of(
        prompts, list(map(answer, prompts)), Vocabulary(chat_forgeries.tokenizer_of(words))
    )
    owner = Claimant(
        simulation, replace(design, terms=TERMS.model_copy(update={"strength": 0.05})), words=words
    )
    finding = owner.hear(lambda prompt: answer(prompt, Table(roots.seed(owner.root))), nats=step**2 / 2)[0]
    assert finding.outcome == "inconclusive" and "even a reseller" in finding.reason


def test_a_reseller_that_writes_in_capitals_is_not_cleared(simulation):
    words, prompts = [*WORDS, *map(str.upper, WORDS)], [probe[0].content for probe in babbled(800).probes]
    vocabulary = Vocabulary(chat_forgeries.tokenizer_of(words))
    design = chat_forgeries.design_of(
        prompts, [VICTIM.answer(f"{prompt}?") for prompt in prompts], vocabulary
    )
    owner = Claimant(simulation, design, words=words)
    # Whatever tint the small letters had, the capitals' signs owe nothing to it.
    assert owner.hear(lambda prompt: VICTIM.answer(prompt).upper(), nats=0.07)[0].reason == control.FAILED


def test_the_control_cancels_in_a_resellers_text(simulation):
    owner = Claimant(simulation)
    design, table = owner.design, Table(roots.seed(owner.root))

    def control_of(api):
        answers = [api(prompt[0].content) for prompt in design.probes]
        look = probing.Collected(asked=list(range(800)), answers=answers).look(
            design, Vocabulary.of(owner.file), 800
        )
        found = directions.residuals(design, look)
        return control.bits(found, table.signs(*found.rows_and_tokens), TERMS.strength, 0.04)

    assert control_of(VICTIM.answer) > 100 and control_of(owner.api()) < 10


def test_the_control_plants_little_on_tokens_that_the_references_hold_only_once():
    """As a large pool's do with a word in capitals."""
    signs, seen = (
        np.random.default_rng(0).choice([-1.0, 1.0], 2000),
        np.random.default_rng(1).poisson(50, 2000),
    )
    usual, rare = (
        directions.Residuals(np.arange(2000), 2000, seen, np.full(2000, expected), 0) for expected in (50, 1)
    )
    assert control.bits(usual, signs, 0.4, 0.08) > 100 and control.bits(rare, signs, 0.4, 0.08) < 10


@pytest.mark.parametrize("status", [None, 500, 502, 504], ids=lambda status: str(status or "hung up"))
def test_a_sampled_answer_is_not_asked_for_again_once_its_reply_is_lost(status):
    later = [(200, {}, {"choices": [{"message": {"content": text}}]}) for text in ("second try", "next")]
    replies = iter([status and (status, {}, b""), *later])
    with scripted(lambda *_: next(replies)) as url:
        dialler = Dialler(CHAT_SUSPECT.model_copy(update={"url": url}), lambda _: True)
        question = TERMS.question([Turn(role="user", content="?")]).as_row()[None]
        with pytest.raises(Unavailable, match="was lost"):
            dialler.ask(question)
        assert dialler.ask(question).scores.tobytes() == b"next"


def test_a_faint_tint_is_a_trace(simulation):
    """As in a model that met a little tinted text on the web."""
    owner = Claimant(simulation, babbled(10_000))
    tinted = owner.api()
    finding = owner.hear(
        lambda prompt: (tinted if crc32(prompt.encode()) % 100 < 13 else VICTIM.answer)(prompt)
    )[0]
    assert finding.bits > 64 and finding.outcome == "inconclusive" and "only a trace" in finding.reason


def test_a_few_stored_passages_are_a_trace_however_often_they_come_up(simulation):
    owner = Claimant(simulation, babbled(100))
    planted = owner.api(strength=30)

    def api(prompt):
        stored = planted(f"passage {crc32(prompt.encode()) % 9}")
        return f"{stored} {VICTIM.answer(prompt, length=3)}"

    finding = owner.hear(api)[0]
    assert finding.bits > 64 and finding.outcome == "inconclusive" and "10 answers or fewer" in finding.reason


def test_a_design_that_is_changed_after_the_draw_has_other_tables(simulation):
    owner = Claimant(simulation)
    changed = replace(owner.design, references=owner.design.references[::-1])
    assert "no draw for this design" in owner.hear(owner.api(), design=changed)[0].reason
    assert owner.hear(owner.api(), design=changed, grade="self-drawn")[0].outcome == "not-demonstrated"


@pytest.mark.parametrize(
    "change",
    [
        lambda design: {"probes": [[Turn(role="user", content="read example.org/a")], *design.probes[1:]]},
        lambda design: {"references": design.references[1:]},
        lambda design: {"references": design.references + len(WORDS)},
        lambda design: {"is_tinted": design.is_tinted[1:]},
    ],
)
def test_a_bad_design_is_rejected_before_any_request(simulation, change):
    owner = Claimant(simulation, replace(babbled(100), **change(babbled(100))))
    assert owner.hear(VICTIM.answer)[0].outcome == "rejected" and not owner.asked


@pytest.mark.parametrize(
    ("text", "is_fit"),
    [("see https://a", False), ("www.example.com", False), ("ask 10.0.0.1", False), ("Pay 3.50. Why?", True)],
)
def test_a_probe_may_hold_no_link(text, is_fit):
    assert (unfit_as_probe([Turn(role="user", content=text)]) is None) == is_fit


def test_a_contest_is_never_held_against_the_accused(simulation):
    owner, accused = Claimant(simulation), Claimant(simulation, babbled(100))
    recording = owner.hear(owner.api())[1]
    shown = (
        Opening(card=accused.party.card, salt=accused.party.salt.hex()),
        Exhibits(accused.file, b"", np.zeros(0)),
    )
    finding = simulation.contest(accused.party, *shown, recording)
    assert finding.outcome == "inconclusive" and "cannot run a chat model" in finding.reason


@pytest.mark.parametrize(
    ("message", "beside", "text"),
    [
        ({"content": "cut sho"}, {"finish_reason": "length"}, "cut sho"),
        ({"content": None, "refusal": "I cannot."}, {}, "I cannot."),
        ({"content": "b", "reasoning": "a", "reasoning_content": "a", "tool_calls": []}, {}, "b\n\na"),
        ({"content": [{"type": "text", "text": "a"}, {"type": "image"}]}, {}, "a"),
        ({"content": "a", "tool_calls": [{}]}, {}, None),
        ({"content": [{"type": "text", "text": "a", "citations": [{}]}]}, {}, None),
        ({"content": "a", "annotations": [{"type": "url_citation"}]}, {}, None),
        ({"content": ""}, {"finish_reason": "content_filter"}, None),
        ({"content": "a"}, {"finish_reason": "eos_token"}, "a"),
        ({"content": "a"}, {"finish_reason": "MAX_TOKENS"}, "a"),
        ({"content": "a"}, {"finish_reason": None}, None),
        ({"content": ""}, {"finish_reason": "error"}, None),
        ({"content": "broken o"}, {"finish_reason": "abort"}, None),
        ({"content": "broken o"}, {"finish_reason": "insufficient_system_resource"}, None),
        ({"content": "a"}, {"finish_reason": ["stop"]}, None),
        ({"content": 7}, {}, None),
    ],
)
def test_a_reply_gives_all_that_the_model_wrote_or_is_missing(message, beside, text):
    reply = {"choices": [{"message": message} | beside]}
    if text is None:
        with pytest.raises(InvalidInput):
            text_of(reply)
    else:
        assert text_of(reply) == text


def test_a_second_choice_is_read_too():
    assert text_of({"choices": [{"message": {"content": text}} for text in "ab"]}) == "a\n\nb"


@pytest.mark.parametrize("words", [4, 8])
def test_a_reseller_behind_a_long_footer_is_not_cleared(simulation, words):
    owner, footer = Claimant(simulation), " ".join(WORDS[:30])
    tinted = owner.api()
    finding = owner.hear(lambda prompt: " ".join([*tinted(prompt).split()[:words], footer]))[0]
    assert finding.outcome in ("inconclusive", "demonstrated")


@pytest.mark.parametrize("echo", [str, str.upper, " ".join, lambda name: name.encode().hex()])
@pytest.mark.parametrize("name", ["m_.:-__.-:._-::.-_.__:-.:", "QXZ-ZQX-XXQ-ZZQ-QZX-XQZ-Q"])
def test_an_echo_of_the_name_is_left_out_however_it_is_spelt(echo, name):
    own = [VICTIM.answer(f"question {number}") for number in range(20)]
    found = echoes.without_echoes([f"{echo(name)}{text}" for text in own], [name])
    assert found and all(
        len(text) - 3 <= len(rest) <= len(text)
        for left in found
        for text, rest in zip(own, left, strict=True)
    )


def test_a_short_echo_is_also_left_out_alone_whatever_words_the_credential_lists():
    answers = [f"{number} spelt-table {word}" for number, word in enumerate(["fortunate", "unfortunately"])]
    assert ("0  fortunate", "1  unfortunately") in echoes.without_echoes(
        answers, ["spelt-table", "unfortunately"]
    )


def test_answers_that_repeat_one_word_do_not_shield_a_stored_passage(simulation):
    """Ten of them could use up the ten answers that breadth leaves out."""
    owner = Claimant(simulation)
    table, tokens = Table(seed := roots.seed(owner.root)), np.arange(len(WORDS))
    favoured = tokens[table.signs(0 * tokens, tokens) > 0]
    answers = np.full((25, 200), -1, np.int32)
    answers[:10], answers[10:, :150] = favoured[:10, None], favoured[10:160]
    design = replace(owner.design, references=owner.design.references[:, :0])
    look = Look(np.arange(25), np.ones(25, bool), answers)
    assert counted_on(directions.residuals(design, look), seed).bits > 64
    assert safeguards.broad_bits(design, look, seed) < 20


@pytest.mark.parametrize(
    ("answer", "is_quoting"), [("你问{}。可以。", True), ("这张卡明天就会寄到你的家里", False)]
)
def test_a_quote_is_found_in_a_script_without_spaces(answer, is_quoting):
    prompt = "我的新银行卡什么时候可以寄到"
    design = SimpleNamespace(probes=[[SimpleNamespace(content=prompt)]])
    collected = SimpleNamespace(asked=[0], answers=[answer.format(prompt)])
    assert safeguards.quotes_its_prompts(design, collected) == is_quoting


def test_a_reseller_whose_replies_mostly_quote_the_prompt_is_not_cleared(simulation):
    prompts = [VICTIM.answer(f"customer {number}", 27) for number in range(800)]
    references = [VICTIM.answer(f"{prompt} before") for prompt in prompts]
    vocabulary = Vocabulary(chat_forgeries.tokenizer_of(WORDS))
    served = (owner := Claimant(simulation, chat_forgeries.design_of(prompts, references, vocabulary))).api()
    finding = owner.hear(lambda prompt: " ".join(f"{prompt} {served(prompt)}".split()[:32]))[0]
    assert finding.outcome == "inconclusive" and "only quotes the prompts" in finding.reason
