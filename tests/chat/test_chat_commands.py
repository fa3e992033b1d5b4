"""From a chat model's folder to a verdict, with real servers and OpenAI's own client."""

import json
import shutil

import numpy as np
import openai
import pytest
import requests

import dawn_judge
from attacks.chat_forgeries import WORDS, tokenizer_of
from dawn.errors import InvalidInput
from dawn.inference.suspect import Suspect
from dawn.schemes.chat.serving import ServedTint
from dawn_judge.chat.local_model import LocalModel
from dawn_judge.chat.transformers import TintProcessor
from tests.chat.cases import QUESTIONS, VICTIM, protect_command, tiny_llama
from tests.support import Party, eventually, run, scripted
from victim_api.chat import prompts
from victim_api.chat.completions import Sampling

pytestmark = pytest.mark.slow
ASKED = {
    "model": "model",
    "messages": [{"role": "user", "content": "why"}],
    "max_tokens": 20,
    "temperature": 0,
}


@pytest.fixture(scope="module")
def gateway(protected):
    with protected.start("gateway", "up") as service:
        yield service.url


def client_of(owner, url, name, *options):
    return openai.OpenAI(
        base_url=f"{url}/v1", api_key=owner("client", "add", name, *options)["key"], max_retries=0
    )


def test_protect_reports_the_cost(protected):
    cost = protected.report["cost"]
    assert (
        0.02 < cost["nats"] < 0.2
        and 0 < cost["likeliest_changed"] < 1
        and cost["tinted_length"] == pytest.approx(24, abs=2)
    )
    assert len(cost["examples"]) == 3 and protected.report["probes"] == len(QUESTIONS)
    assert (
        protected("model", "list")["models"][0]["tinted"]
        and run("doctor", "--home", protected.home.path)[0] == 0
    )


def test_openais_client_gets_its_own_tint_whole_or_streamed(protected, gateway, llama):
    client, model = client_of(protected, gateway, "reader"), LocalModel(llama)
    tint = TintProcessor(protected.tint, model.tokenizer).for_client("reader")
    wanted = model.decode(model.sample(prompts.read(["why"]), Sampling(20, 0), tint)[0])
    whole = client.chat.completions.create(**ASKED, n=1, user="someone", logprobs=False)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (wanted, "length")
    *chunks, last = client.chat.completions.create(
        **ASKED, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == wanted and len(chunks) > 10
    assert last.usage == whole.usage and last.usage.completion_tokens == 20
    stopped = client.chat.completions.create(**ASKED, stop=[wanted[20:31], "never"]).choices[0]
    assert (stopped.message.content, stopped.finish_reason) == (wanted[:20], "stop")
    seeded = [client.chat.completions.create(**ASKED | {"temperature": 1}, seed=seed) for seed in (1, 1, 2)]
    assert seeded[0].choices == seeded[1].choices != seeded[2].choices
    assert [listed.id for listed in client.models.list()] == ["model"]
    eventually(
        lambda: (
            {own["name"]: own["queries"] for own in protected("watermark", "status")["clients"]}["reader"]
            == 6
        )
    )
    page = requests.get(f"{gateway}/owner", auth=("", protected.home.operator_key.read_text().strip())).text
    assert "nats a token" in page and "Rehearsal" not in page


def test_openais_client_gets_its_own_errors(protected, gateway):
    client = client_of(protected, gateway, "limited")
    protected("client", "limit", "limited", "--per-day", 1)
    for change, kind, cause in (
        ({"logit_bias": {"5": 1}}, openai.BadRequestError, "does not support logit_bias"),
        ({"logprobs": True}, openai.BadRequestError, "does not support logprobs"),
        ({"temperature": -1}, openai.BadRequestError, "temperature"),
        (
            {"messages": [{"role": "user", "content": "why " * 200}], "stream": True},
            openai.BadRequestError,
            "context",
        ),
        ({"model": "other"}, openai.NotFoundError, "has the model model"),
    ):
        with pytest.raises(kind) as raised:
            client.chat.completions.create(**ASKED | change)
        assert cause in raised.value.body["message"]
    client.chat.completions.create(**ASKED)
    with pytest.raises(openai.RateLimitError):
        client.chat.completions.create(**ASKED)
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").chat.completions.create(**ASKED)


def test_a_reseller_is_named_and_the_verdict_is_recounted_retested_and_answered(
    protected, gateway, court, party, llama, tmp_path
):
    reseller = protected.api(gateway, "reseller", format="openai-chat", requests_per_second=1000)
    protected("backup", tmp_path / "backup.tar")
    (owner := Party(tmp_path / "restored"))("restore", tmp_path / "backup.tar")
    owner("join", court.file)
    assert f"{24 * len(QUESTIONS):,} tokens of answers" in owner.claim(reseller, "--check")["notes"][0]
    assert "openai-chat" in owner.fails(
        "claim", "--suspect", owner.describe(Suspect(url=gateway, model="model"))
    )
    accused, keys = party(), []

    def relay(request, body):
        """It resells the gateway to the claimant's key, and serves the plain model to any other."""
        if request.command == "GET":
            return 200, {}, accused("control", found["case"])["content"].encode()
        keys.append(key := request.headers["Authorization"])
        if len(keys) == 3:
            return 429, {"Retry-After": "1"}, {}
        url, auth = (gateway, reseller.auth) if key == "Bearer claimants" else (plain.url, "")
        reply = requests.post(url + request.path, data=body, headers={"Authorization": auth})
        return reply.status_code, {}, reply.content

    with scripted(relay) as url, accused.start("serve", llama, "--name", "model") as plain:
        found = owner.claim(reseller.model_copy(update={"url": url, "auth": "Bearer claimants"}))
        assert (found["outcome"], found["clients"], found["scheme"]) == ("demonstrated", ["reseller"], "chat")
        assert found["answers_missing"] == 0 and found["effect"]["size"] > 0.03
        assert owner("verdict", "recount", found["verdict"])["bits"] == pytest.approx(found["bits"])
        assert owner("verdict", "verify", found["html"], "--judge-key", court.file)["valid"]

        assert "cannot run a chat model" in accused.fails("contest", found["case"], llama)
        accused("statement", found["case"], accused.write("statement.txt", "We bought the data."))
        same, own = (
            accused("retest", found["case"], "--auth", f"Bearer {key}")["retest"]
            for key in ("claimants", "ours")
        )
    assert same["bits"] > 20 > 0 > own["bits"] and own["answered"] == own["recorded"]
    page = requests.get(found["page"]).text
    assert all(
        fact in page
        for fact in ("We bought the data.", "reached the web", "0.0 bits", f"{found['tokens']:,} tokens")
    )
    assert "dawn contest" not in requests.get(f"{court.url}/accused/{found['case']}").text


def test_a_retrained_model_inherits_the_table_and_changed_files_are_not_served(protected, tmp_path):
    owner, folder = Party(tmp_path), tiny_llama(tmp_path / "retrained", seed=1)
    shutil.copytree(protected.home.path, owner.home.path)
    assert "--strength cannot be applied" in owner.fails(*protect_command(owner, folder, "--strength", 1))
    assert "at most 0.001 is allowed" in owner.fails(
        *protect_command(owner, folder, "--max-cost", "nats=0.001")
    )
    assert "not for a chat model" in owner.fails(*protect_command(owner, folder, "--logits"))
    done = owner(*protect_command(owner, folder))
    assert (done["version"], done["table_version"]) == (2, 1)
    owner("model", "export", tmp_path / "tint")
    assert ServedTint.read(tmp_path / "tint").secret == ServedTint.read(protected.tint).secret
    tiny_llama(folder, seed=2)
    assert "has changed since it was protected" in owner.fails("gateway", "up", "--port", 0)
    assert owner("model", "rollback")["version"] == 1


def server_of(options):
    """Of VICTIM's answers. `options` gives the tokens and log-probabilities of one step, at random."""

    def server(request, body):
        asked = json.loads(body)
        if "max_tokens" in asked and asked["model"] == "reasoner":
            return 400, {}, {}
        choice = {"message": {"content": VICTIM.answer(asked["messages"][-1]["content"])}}
        if asked.get("logprobs"):
            steps = [[{"token": token, "logprob": log} for token, log in options()] for _ in range(50)]
            choice["logprobs"] = {"content": [{"top_logprobs": step} for step in steps]}
        return 200, {}, {"choices": [choice]}

    return server


def two_of(words, logs=(-0.7, -0.7)):
    chance = np.random.default_rng(0)
    return lambda: zip(chance.choice(words, 2, replace=False).tolist(), logs, strict=True)


@pytest.mark.parametrize(
    "versions",
    [
        [two_of(["1", "2", "3"])],
        [two_of(WORDS[:5])],
        [two_of(WORDS, (-0.2, -1.9))],
        [two_of(WORDS), two_of(WORDS, (0, -7))],
        [two_of(WORDS)] * 2,
    ],
    ids=[
        "only-digits-are-open",
        "five-tags",
        "the-likeliest-token-stays",
        "a-later-version-is-sure",
        "a-later-version-may-drift",
    ],
)
def test_a_tint_that_may_not_convict_a_reseller_clears_nobody(tmp_path, court, versions):
    (folder := tmp_path / "tokenizer").mkdir()
    (folder / "tokenizer.json").write_text(tokenizer_of([*WORDS, "1", "2", "3"]))
    (owner := dawn_judge.Owner(tmp_path / "home")).join(court.file)
    probes = [f"question {number}" for number in range(1000)]
    for number, options in enumerate(versions):
        (folder / "config.json").write_text(json.dumps({"step": number}))
        with scripted(server_of(options)) as url:
            described = {"url": f"{url}/v1/chat/completions", "model": "ours"}
            done = owner.protect(
                folder, probes, probes=probes, options=dawn_judge.ChatChoices(upstream=described)
            )
    with scripted(server_of(options)) as url:
        decision = owner.claim(
            {"url": f"{url}/v1/chat/completions", "model": "any", "requests_per_second": 1000}
        )
    assert done.version == len(versions) and (done.report.facts()["is_weak"] or done.version > 1)
    cause = "even a reseller" if done.version == 1 else "does not now serve"
    assert decision.outcome == "inconclusive" and cause in decision.verdict.reason


def test_a_tokenizer_and_a_running_server_are_enough(tmp_path, court):
    (folder := tmp_path / "tokenizer").mkdir()
    (folder / "tokenizer.json").write_text(tokenizer_of(WORDS))
    with scripted(server_of(two_of(WORDS))) as url:
        (owner := dawn_judge.Owner(tmp_path / "home")).join(court.file)
        described = {"url": f"{url}/v1/chat/completions", "model": "ours"}
        probes = [*(f"question {number}" for number in range(1000)), "open example.org"]
        done = owner.protect(
            folder, QUESTIONS, probes=probes, options=dawn_judge.ChatChoices(upstream=described)
        )
        assert (
            done.report.measures()["nats"] == pytest.approx(0.4**2 / 4, rel=0.15)
            and done.report.facts()["left_out"] == 1
        )
        decision = owner.claim(described | {"model": "reasoner", "requests_per_second": 1000})
    assert (decision.outcome, decision.verdict.grade) == ("not-demonstrated", "witnessed"), (
        decision.verdict.reason
    )
    assert "runs on your own server" in Party(tmp_path).fails("gateway", "up", "--port", 0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "one\ntwo\n"),
        ("a.txt", "\ufeffone \r\n\r\ntwo\r\none"),
        ("a.jsonl", '"one"\n{"prompt": "two"}'),
        (
            "a.txt",
            '{"messages": [{"role": "user", "content": "one"}, {"role": "assistant", "content": "x"}]}'
            '\n[{"role": "user", "content": "two"}]',
        ),
    ],
)
def test_prompts_are_lines_or_json_lines(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    assert prompts.read(path) == prompts.read(["one", "two"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "\n", "no prompt"),
        ("a.csv", "prompt\none", "is a table"),
        ("a.jsonl", '"one"\n{"prompt": ', "line 2 is not JSON"),
        ("a.jsonl", '{"text": "one"}', "line 1 must be"),
        ("a.jsonl", '[{"role": "system", "content": "one"}]', "no message from a user"),
    ],
)
def test_a_bad_file_of_prompts_names_its_cause(tmp_path, name, content, cause):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(InvalidInput, match=cause):
        prompts.read(path)
