"""Run inside the gateway's container. It files a claim whose model names the judge's keys as its weights."""

import json
import socket
from dataclasses import replace
from hashlib import sha3_256
from pathlib import Path

import numpy as np
import onnx

from attacks import forger
from dawn import filings, verdict
from dawn.inference.suspect import Suspect
from dawn.service.home import Home
from ledger.board import Board
from victim_api.judge_client import JudgeClient

home = Home(Path("/state"))
honest, judge = forger.at_home(home), JudgeClient(home)
model = onnx.load_from_string(honest.file)
weights = min(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
onnx.external_data_helper.set_external_data(weights, "judge/keys.json", 0, len(weights.raw_data))
weights.ClearField("raw_data")
file = model.SerializeToString()
hostile = replace(
    honest, file=file, card=json.dumps(json.loads(honest.card) | {"file": sha3_256(file).hexdigest()})
)
Board.of(home).commit_model(judge.account, hostile.commitment)

token, rows = "a token", np.random.default_rng(0).random((8, 64), "float32")
judge.enrol(hostile.commitment, token)
hostile = replace(hostile, ask_witness=forger.witness_of(judge, token))
hostile.draw(records := hostile.records(rows))
filing = hostile.witnessed(Suspect(url="http://suspect:8800", model="model"), records, rows)
state = judge.wait(judge.file(filings.pack(*filing), hostile.commitment))
decided = verdict.verify(state.verdict, judge.signing_key)[0]

try:
    reaches_database = bool(socket.create_connection(("database", 5432), 5))
except OSError:
    reaches_database = False
failed = [step.name for step in decided.steps if step.result == "failed"]
print(json.dumps({"outcome": decided.outcome, "failed": failed, "reaches_database": reaches_database}))
