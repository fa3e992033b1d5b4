import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from dawn.errors import InvalidInput
from dawn.graphs import Graph
from dawn.inference.model import Model
from experiments.digits import digit_model
from tests.support import eventually
from victim_api.serving import batches
from victim_api.serving.batches import Batcher, Job


def test_waiting_requests_share_a_run_and_a_bad_one_fails_alone():
    runs, released = [], threading.Event()

    def double(jobs):
        rows = batches.rows_of(jobs)
        runs.append(len(rows))
        released.wait(30)
        if (rows == 7).any():
            raise InvalidInput("seven")
        return 2 * rows

    batcher = Batcher(lambda jobs: batches.fill(jobs, double), lambda _: None, 12, 1)
    with ThreadPoolExecutor(10) as pool:
        asked = [pool.submit(batcher, Job("client", np.full((1 + n % 2, 1), n))) for n in range(10)]
        eventually(lambda: runs and sum(len(job.rows) for job, _ in batcher._waiting) == 15 - runs[0])
        released.set()
    with pytest.raises(InvalidInput):
        asked.pop(7).result()
    wanted = [[[2 * n]] * (1 + n % 2) for n in range(10) if n != 7]
    assert [each.result().tolist() for each in asked] == wanted
    assert 2 < max(runs) <= 12


def test_a_fault_frees_the_lane():
    batcher = Batcher(lambda jobs: 1 / 0, lambda _: None, 8, 1)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            batcher(Job("client", np.zeros((1, 1))))


def test_a_model_whose_rows_sway_each_other_is_never_batched():
    proto = onnx.load_model_from_string(digit_model(0))
    graph, (output,) = Graph.within(proto, "scaled"), proto.graph.output
    plain = graph.set_aside(proto.graph, [output.name])[output.name]
    graph("Div", plain, graph("ReduceMax", graph("Abs", plain)), output=output.name)
    graph.add_to(proto)
    assert batches.sized_for(Model(proto.SerializeToString()), 1)[0] == 1
    assert batches.sized_for(Model(digit_model(0)), 1)[0] > 1
