"""Chat models for tests: a Markov chain for the rules, and a tiny Llama for servers."""

import json
from functools import cache
from itertools import product

import numpy as np

from attacks.chat_forgeries import TERMS, WORDS, Babbler, design_of, tokenizer_of
from attacks.simulation import SUSPECT
from dawn.commitments import commit_table
from dawn.errors import InvalidInput
from dawn.filings import Exhibits
from dawn.inference.chat_model import ChatFile, Vocabulary
from dawn.inputs.spec import InputSpec
from dawn.keyed import name_digest
from dawn.schemes import drawn, roots
from dawn.schemes.chat.hearing import ChatClaim
from dawn.schemes.chat.serving import Shifter, client_number
from dawn.schemes.court import ROOT_LOG
from victim_api.chat import kept

CHAT_SUSPECT = SUSPECT.model_copy(update={"format": "openai-chat"})
VICTIM = Babbler(0)
QUESTIONS = [
    f"{start} {first} and {second}"
    for start, first, second in product(
        ("tell me about", "explain"), *[["rain", "tea", "cats", "jazz", "maps", "bread", "chess", "bees"]] * 2
    )
]


@cache
def babbled(probes):
    prompts = [f"question {number}" for number in range(probes)]
    references = [VICTIM.answer(f"{prompt}, asked before") for prompt in prompts]
    return design_of(prompts, references, Vocabulary(tokenizer_of(WORDS)))


class Claimant:
    """The owner of VICTIM in a simulated court."""

    def __init__(self, simulation, design=None, witnessed=True, words=WORDS):
        self.simulation, self.design = simulation, design or babbled(800)
        self.file = ChatFile(files={}, tokenizer=tokenizer_of(words)).to_bytes()
        spec = InputSpec(name="messages", datatype="uint8", shape=(1,))
        answers = {"kind": "chat", "width": len(words) + 1}
        self.party = party = simulation._register(
            self.file,
            None,
            input=spec,
            output="text",
            labels=[],
            mapping={"name": "identity"},
            answers=answers,
        )
        content = drawn.digest(self.design.pack())
        shown = commit_table(party.owner, party.salt, party.commitment, content, ROOT_LOG)
        draw = party.ask_witness(ROOT_LOG, [shown])[0] if witnessed else None
        self.root, self.grade = (
            roots.root(party.commitment, content, party.salt, draw),
            "witnessed" if draw else "self-drawn",
        )

    def api(self, strength=TERMS.strength, client=None, model=VICTIM):
        """From a prompt to its tinted answer."""
        terms = TERMS.model_copy(update={"strength": strength, "client_strength": strength})
        tint = kept.served_tint(
            terms, self.design.is_tinted, Vocabulary.of(self.file), self.root, self.party.key
        )
        shifter = Shifter(tint, len(WORDS) + 1)
        return lambda prompt: model.answer(
            prompt, shift=lambda logits, previous: shifter(logits, previous, client)
        )

    def number(self, client):
        return client_number(self.party.key, name_digest(client)).hex()

    def hear(self, api, clients=(), design=None, **fields):
        """`api` gives a text for a prompt, or None to refuse it."""
        self.asked = []

        def in_bytes(rows):
            self.asked.append(question := json.loads(rows.tobytes()))
            if (text := api(question["messages"][-1]["content"])) is None:
                raise InvalidInput("refused")
            return np.frombuffer(text.encode(), np.uint8)[None]

        fields = {"scheme": "chat", "grade": self.grade, "suspect": CHAT_SUSPECT, "nats": 0.04} | fields
        claim = ChatClaim(
            card=self.party.card,
            salt=self.party.salt.hex(),
            clients=list(map(self.number, clients)),
            **fields,
        )
        shown = {"chat": np.frombuffer((design or self.design).pack(), np.uint8)}
        return self.simulation.hear(
            self.party, (claim, Exhibits(self.file, b"", np.zeros(0), shown)), in_bytes
        )


def tiny_llama(folder, seed=0):
    """Random weights, so it writes nonsense, and soon ends it."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    tokenizer.chat_template = (
        "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}assistant:"
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer) + 47,
        max_position_embeddings=128,
        initializer_range=0.2,
        eos_token_id=tokenizer.eos_token_id,
        **sizes,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def protect_command(owner, folder, *options):
    prompts = owner.write("prompts.txt", "\n".join(QUESTIONS))
    return (
        "protect",
        folder,
        "--sample",
        prompts,
        "--probes",
        prompts,
        "--answer-tokens",
        24,
        "--name",
        "model",
        *options,
    )
