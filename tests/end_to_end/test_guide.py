"""The guide's commands as they stand, on free ports."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import transformers
from PIL import Image

from dawn.service import processes
from tests.chat.cases import QUESTIONS, tiny_llama
from tests.kinds.cases import people, phrases, pipeline
from tests.kinds.folders import bert, minilm, resnet, text_folder
from tests.peer_servers import free_port

SERVERS = {"chain up": "8545", "judge up": "8600", "gateway up": "8700", "serve": "8800"}
ROOT = Path(__file__).parents[2]
WALK, RECIPES, CHAT = re.split(
    "## Other kinds of model|## A chat model", (ROOT / "docs/guide.md").read_text()
)


def output_of(script, folder):
    for command, usual in SERVERS.items():
        port = str(free_port())
        waited = f"rm -f {port}\n\\1 --port {port} > {port} &\n"  # an earlier script may have had that port
        waited += f"until [ -s {port} ]; do kill -0 $!; sleep 0.2; done"
        script = re.sub(
            f"^(dawn {command}.*) &$", waited, script.replace(f":{usual}", f":{port}"), flags=re.M
        )

    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", "-ec", "trap 'jobs -p | xargs -r kill; wait' EXIT\n" + script]
    with processes.child(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as shell:
        output = shell.communicate()[0]
    assert shell.returncode == 0, output
    return output


def blocks(text):
    return re.findall(r"```sh\n(.*?)```", text, re.S)


def test_the_guide_ends_in_a_verdict(tmp_path):
    output = output_of("".join(blocks(WALK)), tmp_path)
    assert re.search(r"^\(the shared tint\) +demonstrated", output, re.M), output
    assert "Genuine, and it still stands" in output


def test_the_readmes_commands_give_a_tinted_file(court, tmp_path):
    frame = people(2000)[0]
    frame.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "model.onnx").write_bytes(pipeline()[1])
    shutil.copy(court.file, tmp_path / "judge.json")
    script = blocks((ROOT / "README.md").read_text())[0].removeprefix("pip install .\n")
    output_of(f"export DAWN_HOME={tmp_path / 'owner'}\n{script}", tmp_path)
    assert (tmp_path / "served.onnx").stat().st_size > (tmp_path / "model.onnx").stat().st_size


@pytest.mark.timeout(900)
def test_each_recipe_gets_an_answer(party):
    """Small models stand in for most of the downloads."""
    owner, (frame, classes) = party(), people(2000)
    owner.write("pipeline.onnx", pipeline()[1])
    frame.assign(band=classes).to_csv(owner.folder / "rows.csv", index=False)
    owner.write("texts.txt", "\n".join(" ".join(each.split()[:3]) for each in phrases()[0][:2000]))
    flats = frame.select_dtypes("number")
    rent = 900 + 90 * np.cos(flats / 4).sum(axis=1) + np.random.default_rng(0).normal(0, 30, len(flats))
    lightgbm.train({"verbose": -1}, lightgbm.Dataset(flats, rent), 30).save_model(owner.folder / "rent.txt")
    flats.assign(rent=rent).to_csv(owner.folder / "flats.csv", index=False)
    bert(
        owner.folder / "topics",
        id2label=dict(enumerate(["cards", "fees"])),
        problem_type="multi_label_classification",
    )
    bert(owner.folder / "reranker", num_labels=1, sbert_ce_default_activation_function="torch.nn.Identity")
    pairs = pd.DataFrame({"query": np.repeat(phrases()[0][:200], 10), "document": phrases()[0][200:2200]})
    pairs.to_json(owner.folder / "pairs.jsonl", orient="records", lines=True)
    text_folder(owner.folder / "sentiment")
    (owner.folder / "minilm").symlink_to(minilm())
    resnet().save_pretrained(owner.folder / "resnet-50")
    transformers.ConvNextImageProcessorPil(size={"shortest_edge": 14}).save_pretrained(
        owner.folder / "resnet-50"
    )
    (owner.folder / "photos").mkdir()
    for at, pixels in enumerate(
        np.random.default_rng(0).integers(256, size=(2000, 16, 16, 3), dtype=np.uint8)
    ):
        Image.fromarray(pixels).save(owner.folder / f"photos/{at}.jpg")

    start = f"export DAWN_HOME={owner.home.path} KEY={owner('client', 'add', 'acme')['key']}\n"
    answers = (
        '"output_label"',
        '"predictions":[[',
        '"label":"fees"',
        '"relevance_score"',
        '"label":"heron"',
        '"embedding":[',
        '"label":"crane (2)"',
    )
    for recipe, expected in zip(blocks(RECIPES), answers, strict=True):
        script = re.sub("^hf download.*", "", recipe, flags=re.M).replace(
            "gateway up", "gateway up --workers 1"
        )
        assert expected in output_of(start + script, owner.folder)


def test_the_chat_recipe_ends_in_a_verdict(party):
    """A tiny model stands in for the download."""
    tiny_llama((owner := party()).folder / "smol")
    owner.write("prompts.txt", "\n".join(QUESTIONS))
    start = f"export DAWN_HOME={owner.home.path} KEY={owner('client', 'add', 'acme')['key']}\n"
    script = re.sub("^hf download.*", "", "".join(blocks(CHAT)), flags=re.M).replace(
        "gateway up", "gateway up --workers 1"
    )
    output = output_of(start + script, owner.folder)
    assert '"object":"chat.completion"' in output and re.search(r"^Case \w+: demonstrated", output, re.M), (
        output
    )
