"""Commands that need no set-up."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from dawn_cli.shell import command, group, needs_lab, say, table

app = group("")


@command(app)
def demo(
    out: Annotated[Path, Option(help="Where models, homes and verdicts go.")] = Path("out/demo"),
    mnist: Annotated[
        Path | None, Option(help="A folder with MNIST's four files; by default they are fetched.")
    ] = None,
) -> None:
    """Catch a model thief on MNIST, from training to verdict."""
    needs_lab("the demo")
    from experiments.demo import run

    summary = run(out, mnist, lambda text: print(text, file=sys.stderr, flush=True))
    rows = [
        (c["name"], c["outcome"], c["grade"], f"{c['bits']:.1f}", c["queries"], c["verdict"])
        for c in summary["cases"]
    ]
    check = (
        f"dawn verdict verify {out / summary['cases'][0]['verdict']} --judge-key {out / summary['judge_key']}"
    )
    say(
        summary,
        "",
        f"Check a verdict with: {check}",
        "",
        *table(("case", "outcome", "grade", "bits", "queries", "verdict"), rows),
    )


@command(app)
def plan(
    classes: Annotated[int, Option(help="How many classes the model has.")],
    queries: Annotated[int, Option(help="How many queries a thief needs for a copy.")],
    clients: Annotated[int, Option(help="How many clients the API has.")] = 1,
    bits: Annotated[float, Option(help="The judge's threshold.")] = 64,
    retention: Annotated[float, Option(help="The share of marks that a copy is assumed to keep.")] = 0.5,
) -> None:
    """Work out the triggers, the rate and the cost in accuracy that a claim needs."""
    from dawn import planning

    planned = planning.plan(classes, queries, clients, bits, retention)
    rows = [
        (
            name,
            need.triggers,
            f"{need.rate:.3g}" + ("" if need.feasible else " (too few queries)"),
            f"{need.accuracy_cost:.3%}",
        )
        if need
        else (name, "impossible", "", "")
        for name, need in (("paper", planned.paper), ("betting", planned.betting))
    ]
    say(
        planned.model_dump(),
        *table(("test", "triggers", "rate", "answers changed"), rows),
        "",
        planned.assumes,
    )
