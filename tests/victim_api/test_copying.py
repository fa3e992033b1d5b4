"""`benchmarks/copying.py` measures the signal on real attacks."""

import numpy as np

from dawn.inference.model import Model
from dawn.service.home import Home
from experiments.digits import digit_model, fresh_digits
from victim_api import copying, schema
from victim_api.serving.metrics import Metrics


def test_made_up_and_foreign_queries_warn_and_honest_ones_do_not(tmp_path):
    model, database, random = Model(digit_model(0)), schema.connect(Home(tmp_path)), np.random.default_rng(0)
    watch, rows = copying.Watch(database, b"model", model.input_kind, False), fresh_digits(1024, 0)
    streams = {
        name: fresh_digits(1024, seed) for seed, name in enumerate(("first", "second", "third"), 1)
    } | {
        "repeats": fresh_digits(1024, 4)[np.arange(1024) // 2 * 2],
        "steps": rows[random.integers(20, size=1024)] + np.float32(random.choice([-0.01, 0.01], rows.shape)),
        "foreign": (rows + rows[::-1] + np.roll(rows, 1, 0) + np.roll(rows, 2, 0))[:, ::-1] / 4,
    }
    for name, stream in streams.items():
        assert len(copying.signals(database, b"model")) != 1  # one client has nobody to be compared with
        for part in np.split(stream, 16):
            watch.see(name, part, model(part))
            watch.note_habits()
    found = copying.signals(database, b"model")
    assert {name for name, signal in found.items() if signal.warns} == {"steps", "foreign"}, found
    assert "near" in found["steps"].in_words and "unsure" in found["foreign"].in_words
    assert (
        f'dawn_copying_signal{{client="steps"}} {found["steps"].strength}' in Metrics().render(found).decode()
    )
