"""Commands that need no set-up."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from dawn.columns import table
from dawn.errors import InvalidInput
from dawn_cli.owner import OnnxFile, SeedFile, Shape
from dawn_cli.shell import command, group, needs_lab, say, shape_of

app = group("")


@command(app)
def demo(
    out: Annotated[Path, Option(help="Where models, homes and verdicts go.")] = Path("out/demo"),
    mnist: Annotated[
        Path | None, Option(help="A folder with MNIST's four files; by default they are fetched.")
    ] = None,
) -> None:
    """Catch a model thief on MNIST, from training to verdict."""
    needs_lab("the demo", ())
    from experiments.demo import run

    summary = run(out, mnist, lambda text: print(text, file=sys.stderr, flush=True))
    rows = [
        (c["name"], c["outcome"], c["grade"], f"{c['bits']:.1f}", c["queries"], c["verdict"])
        for c in summary["cases"]
    ]
    first = out / summary["cases"][0]["verdict"]
    say(
        summary,
        "",
        *table(("case", "outcome", "grade", "bits", "queries", "verdict"), rows),
        "",
        f"Check a verdict with: dawn verdict verify {first} --judge-key {out / summary['judge_key']}",
        f"Each has a page beside it. Start with {first.with_suffix('.html').resolve().as_uri()}",
    )


@command(app)
def plan(
    classes: Annotated[int, Option(help="How many classes the model has.")],
    queries: Annotated[int, Option(help="How many queries a thief needs for a copy.")],
    clients: Annotated[int, Option(help="How many clients the API has.")] = 1,
    bits: Annotated[float, Option(help="The judge's threshold.")] = 64,
    retention: Annotated[
        float | None, Option(help="The share of marks that a copy is assumed to keep; by default 0.5.")
    ] = None,
    survive: Annotated[
        str | None,
        Option(help="Assume what a measured attack leaves, such as fine-tuning or double-extraction."),
    ] = None,
    like: Annotated[
        Literal["mnist", "gtsrb", "cifar10"] | None,
        Option(help="With --survive: the task most like yours; by default cifar10, the hardest."),
    ] = None,
    labels_only: Annotated[
        bool, Option("--labels-only", help="With --survive: the thief shows no scores.")
    ] = False,
) -> None:
    """Work out the triggers, the rate and the cost in accuracy that a claim needs."""
    from dawn.schemes.marks import planning

    if (survive and retention is not None) or (not survive and (like or labels_only)):
        raise InvalidInput("give either --retention, or --survive with its --like and --labels-only")
    if survive:
        planned = planning.plan_to_survive(
            survive, classes, queries, clients, bits, like or "cifar10", labels_only
        )
    else:
        planned = planning.plan(
            classes, queries, clients, bits, planning.RETENTION if retention is None else retention
        )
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


@command(app)
def lineage(
    a: OnnxFile,
    b: OnnxFile,
    seed: SeedFile = None,
    exhibit: Annotated[Path | None, Option(help="Save here the map that undoes a disguise.")] = None,
    shape: Shape = None,
) -> None:
    """Test whether B is A in disguise and, given a seed, whether both grew from it."""
    from dawn.inference import onnx_file
    from dawn.service import files
    from dawn.symmetry import lineage
    from dawn.symmetry.seeds import Seed

    origin = files.read(seed, Seed) if seed else None
    found = lineage.compare(onnx_file.read(a), onnx_file.read(b), origin, shape_of(shape))
    lines = [f"Relation: {found.relation}"]
    if found.residual is None:
        lines.append("Their layers differ, so they cannot be aligned.")
    else:
        lines.append(
            f"Once aligned they differ by {found.residual:.2g}; a copy does by under {lineage.ROUNDING:g}."
        )
    if bits := found.seed_bits:
        lines.append(
            f"The seed gives {bits[0]:.0f} bits on A and {bits[1]:.0f} on B; both need {lineage.THRESHOLD:g}."
        )
    if found.fixed_by:
        lines.append(f"Some units were left as they are, because of: {', '.join(found.fixed_by)}.")
    if exhibit and found.exhibit:
        files.write(exhibit, found.exhibit.to_bytes())
        lines.append(f"The map is in {exhibit}.")
    say(found.model_dump(exclude={"exhibit"}), *lines)
