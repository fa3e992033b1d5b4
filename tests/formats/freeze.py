"""Save one of everything that users store: `python -m tests.formats.freeze tests/formats/vN`.

Run it once for a release that changes a format, and never edit an older folder. The keys in these
folders were made for them, and guard nothing.
"""

import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sqlalchemy as sa
from torch import nn

from attacks.chat_forgeries import WORDS, tokenizer_of
from attacks.training import train
from dawn import filings, sealing
from dawn.inference.suspect import Suspect
from dawn.schemes.chat.serving import ServedTint, Shifter
from dawn_judge import seeding
from dawn_judge.conversion.pytorch import to_onnx
from experiments.digits import digits, fresh_digits
from judge import schema as judge_schema
from tests import peer_servers
from tests.chat.cases import VICTIM, protect_command
from tests.formats import surface
from tests.support import Party, scores, scripted
from victim_api import registry
from victim_api import schema as gateway_schema
from victim_api.judge_client import JudgeClient
from victim_api.marks import exhibits
from victim_api.owner_scheme import Scope


def hold_a_case(scratch, target):
    court = Party(scratch / "court")
    with (
        court.start("chain", "up"),
        court.start("judge", "up", "--allow", "127.0.0.1", "--contest-days", 36500),
    ):
        owner, rows = Party(scratch / "owner", court.home.judge), fresh_digits(60, 0)
        address = owner("account")["address"]
        start = nn.Sequential(nn.Linear(64, 48), nn.ReLU(), nn.Linear(48, 10))
        model = train(lambda: seeding.initialise(start, target / "seed.json", address), *digits(), 10, 0)
        to_onnx(model, rows, target / "model.onnx")
        owner("model", "register", target / "model.onnx", "--noise", 0.02, "--seed", target / "seed.json")
        with owner.start("gateway", "up", "--rate", 0.8) as gateway:
            api = owner.api(gateway.url)
            np.savez(target / "answers.npz", rows=rows, scores=scores(api, rows))
            found = owner.claim(api)
        assert found["outcome"] == "demonstrated"
        shutil.copy(found["verdict"], target / "verdict.json")
        shutil.copy(owner.describe(api), target)
        owner("watermark", "commit")
        owner("backup", target / "backup.tar.gz")
        with closing(gateway_schema.connect(owner.home)) as database, database.snapshot() as db:
            filing = exhibits.claim(db, registry.versions(owner.home)[0], api, "witnessed", Scope())
        key, context = (
            JudgeClient(owner.home).identity.sealing_key,
            sealing.context("evidence", "0" * 32, address),
        )
        (target / "claim.sealed").write_bytes(sealing.seal(filings.pack(*filing), key, context))
        vendor = hold_a_tinted_case(Party(scratch / "vendor", court.home.judge), target)
        author = hold_a_chat_case(Party(scratch / "author", court.home.judge), target)
    return court, owner, vendor, author


def hold_a_tinted_case(vendor, target):
    np.save(sample := vendor.folder / "sample.npy", fresh_digits(2000, 1))
    np.save(probes := vendor.folder / "probes.npy", rows := fresh_digits(250, 2))
    vendor(
        "protect", target / "model.onnx", "--sample", sample, "--probes", probes, "--per-client", "--logits"
    )
    vendor("rehearse", "--sample", sample, "--queries", 200)
    with vendor.start("gateway", "up") as gateway:
        api = vendor.api(gateway.url, requests_per_second=1000)
        np.savez(target / "tinted.npz", rows=rows[:20], scores=scores(api, rows[:20]))
        shutil.copy(vendor.describe(api), target / "tinted.toml")
        assert vendor.claim(api)["outcome"] == "demonstrated"
    return vendor


def hold_a_chat_case(author, target):
    """Its server gives untinted answers until the tint has been exported."""
    (folder := author.folder / "tokenizer").mkdir()
    (folder / "tokenizer.json").write_text(tokenizer_of(WORDS))
    shifter = None

    def server(request, body):
        turns = json.loads(body).get("messages", [{"content": ""}])
        return (
            200,
            {},
            {"choices": [{"message": {"content": VICTIM.answer(turns[-1]["content"], 64, shifter)}}]},
        )

    with scripted(server) as url:
        api = Suspect(url=url, format="openai-chat", model="model")
        author(*protect_command(author, folder, "--upstream", author.describe(api)))
        author("model", "export", target / "chat.tint")
        shifter = Shifter(ServedTint.read(target / "chat.tint"), len(WORDS) + 1)
        assert author.claim(api)["outcome"] == "demonstrated"
    return author


def dump(schema, source, copy, url, file):
    with closing(source), closing(copy), source.read() as reading, copy.write() as writing:
        for table in schema.metadata.sorted_tables:
            for row in reading.execute(table.select()):
                writing.execute(table.insert(), row._asdict())
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    subprocess.run(
        [peer_servers.postgres_tools() / "pg_dump", "--format=custom", "--no-owner", f"--file={file}", url],
        check=True,
    )


if __name__ == "__main__":
    (target := Path(sys.argv[1]).resolve()).mkdir()
    (target / "surface.json").write_text(json.dumps(surface.everything(), indent=1) + "\n")
    with TemporaryDirectory() as scratch, peer_servers.postgres() as cluster:
        court, owner, vendor, author = hold_a_case(Path(scratch), target)
        url = cluster.create("judge")
        dump(
            judge_schema,
            judge_schema.connect(court.home.court / "judge.db"),
            judge_schema.connect(url),
            url,
            target / "judge.pgdump",
        )
        url = cluster.create("gateway")
        dump(
            gateway_schema,
            gateway_schema.connect(owner.home),
            gateway_schema.connect(owner.home, url),
            url,
            target / "gateway.pgdump",
        )
        for party in (court, owner, vendor, author):
            shutil.copytree(
                party.home.path, target / party.folder.name, ignore=shutil.ignore_patterns("*.lock", "*.html")
            )
