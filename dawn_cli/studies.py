"""Commands for researchers."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dawn.columns import table
from dawn_cli.shell import command, group, needs_lab, say

app, study = group(""), group("Experiments on how well it holds.")
app.add_typer(study, name="study")


@command(study, "list")
def list_studies() -> None:
    """Show the studies."""
    from experiments.studies import SUMMARIES

    listed = [{"name": name, "question": question} for name, question in SUMMARIES.items()]
    say({"studies": listed}, *table(("study", "question"), list(SUMMARIES.items())))


@command(study)
def run(
    name: Annotated[str, Argument(help="One from `dawn study list`.")],
    out: Annotated[Path, Option(help="Where results go. Run again with the same folder to resume.")],
    preset: Annotated[
        Literal["quick", "cpu", "paper"], Option(help="Seconds; an hour or two; or full size, for a GPU.")
    ] = "quick",
    data: Annotated[Path | None, Option(help="A folder of data sets, each NAME.npz or NAME/.")] = None,
    dataset: Annotated[
        list[str] | None, Option(help="Use this data set, not the preset's; may be repeated.")
    ] = None,
    model: Annotated[str | None, Option(help="Audit your own architecture: FILE.py:FUNCTION.")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Trials at once; by default one a core, or one on a GPU.")
    ] = None,
    ray: Annotated[str | None, Option(help="Run the trials on the Ray cluster at this address.")] = None,
) -> None:
    """Run a study, and write results.json, tables.md and figures."""
    needs_lab("a study")
    from experiments.studies import runner

    def report(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    results = runner.run(name, preset, out, data, tuple(dataset or ()), model, workers, ray, report)
    say(results, *(out / "tables.md").read_text().splitlines(), "", f"The results and figures are in {out}.")
