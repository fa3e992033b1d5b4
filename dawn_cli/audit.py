"""The command that measures what a model leaks about its training data."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from dawn.columns import table
from dawn.errors import InvalidInput
from dawn_cli.owner import Columns, Labels, OnnxFile, Output, Scale, Shape, Tokenizer, model_options
from dawn_cli.shell import command, group, progress, say

Truth = Annotated[Path | None, Option(help="Their true classes: .npy, CSV, or one a line.")]
app = group("")


@command(app)
def audit(
    file: OnnxFile,
    members: Annotated[Path, Option(help="Inputs that the model was trained on, in any form of --sample.")],
    others: Annotated[Path, Option(help="Inputs from the same source that it was not trained on.")],
    member_truth: Truth = None,
    other_truth: Truth = None,
    truth_column: Annotated[
        str | None, Option(help="The column of both files that holds the classes.")
    ] = None,
    shadows: Annotated[
        Path | None, Option(help="A folder of ONNX models, trained alike on none of these inputs.")
    ] = None,
    html: Annotated[Path, Option(help="Where the report and its ROC curve go.")] = Path("audit.html"),
    labels: Labels = None,
    scale: Scale = None,
    output: Output = None,
    shape: Shape = None,
    columns: Columns = None,
    tokenizer: Tokenizer = None,
) -> None:
    """Measure how well a model's answers tell its training data from other data."""
    from dawn.service import files
    from dawn_judge import reading
    from victim_api import audit
    from victim_api.audit import Records
    from victim_api.intake import models

    if html.suffix.lower() not in (".html", ".htm"):
        raise InvalidInput("--html takes the name of an .html file")
    paths = (
        sorted(path for path in shadows.iterdir() if path.suffix.lower() == ".onnx" and path.name[0] != ".")
        if shadows
        else []
    )
    if shadows and not paths:
        raise InvalidInput(f"{shadows} holds no .onnx file")
    if any(path.samefile(file) for path in paths):
        raise InvalidInput(f"{shadows} holds the model itself, which is no shadow")
    options = reading.options_of(
        **model_options(labels, output, shape, scale, columns, tokenizer, None, None)
    )
    given = Records(members, member_truth), Records(others, other_truth)
    read = [partial(models.read, path, options) for path in paths]
    found = audit.audit(models.read(reading.onnx_of(file, progress), options), *given, truth_column, read)
    files.write(html, audit.page(found, file.name).encode(), mode=files.ORDINARY)
    rows = [
        (
            attack.name,
            "{:.3f} ({:.3f} to {:.3f})".format(attack.auc, *attack.auc_interval),
            "{:.1%} ({:.1%} to {:.1%})".format(attack.tpr, *attack.tpr_interval),
        )
        for attack in found.attacks
    ]
    say(
        found.model_dump() | {"html": html},
        found.summary,
        "",
        *table(("attack", "AUC", "members found at 1% false alarms"), rows),
        "",
        *found.notes,
        f"The report, with the ROC curves, is in {html}.",
    )
