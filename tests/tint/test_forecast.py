"""What an owner is told of a rehearsal."""

from victim_api.tint import forecast
from victim_api.tint.rehearsal import Copied, Rehearsal


def told(*copies):
    done = Rehearsal(queries=5000, probes=4000, copies=list(copies))
    return "\n".join(forecast.lines(done))


def copy(name, accuracy, auc, probes=None, from_labels=False):
    lost = {"accuracy": accuracy, "auc": auc}
    return Copied(copy_kind=name, from_labels=from_labels, agreement=0.9, bits=0, probes=probes, lost=lost)


def test_it_names_the_convicted_and_the_escape_that_loses_least_auc():
    text = told(
        copy("oaks", 0, 0, probes=500),
        copy("elms", 0.001, 0.2),
        copy("nets", 0.02, 0.011, from_labels=True),
    )
    assert "5,000 queries" in text and "500 probes: oaks." in text
    assert (
        "cheapest escape is nets on labels alone" in text and "2.0 points" in text and "0.011 of AUC" in text
    )
    assert "-budget" in text and "too simple" not in text


def test_a_task_that_a_copy_learns_in_full_without_the_tint_is_called_too_simple():
    text = told(copy("oaks", 0.0005, -0.004))
    assert "Every copy escaped" in text and "too simple" in text and "Convicted" not in text
