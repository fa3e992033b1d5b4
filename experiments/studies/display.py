"""A study's rows as tables and figures."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from experiments.studies.design import Row, Study, Table

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")


def write(study: Study, rows: list[Row], out: Path) -> None:
    note = "A cell is the mean over the seeds, with their range; or how many of them passed."
    (out / "tables.md").write_text(
        "\n\n".join([note, *(markdown(table, rows) for table in study.tables)]) + "\n"
    )
    for name, draw in study.figures.items():
        with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
            figure = Figure(layout="constrained")
            draw(rows, figure)
            figure.savefig(out / f"{name}.png", dpi=90)


def grouped(rows: list[Row], keys: Sequence[str], having: Sequence[str] = ()) -> dict[tuple, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        if row.keys() >= {*keys, *having}:
            groups[tuple(row[key] for key in keys)].append(row)
    return groups


def markdown(table: Table, rows: list[Row]) -> str:
    header = [name.replace("_", " ") for name in (*table.keys, *table.columns)]
    lines = [header, ["---"] * len(header)]
    for key, group in grouped(rows, table.keys, table.columns).items():
        names = [str(part).replace("|", "\\|") for part in key]
        lines.append([*names, *(cell([row[column] for row in group]) for column in table.columns)])
    return "\n".join([f"## {table.title}", "", *(f"| {' | '.join(line)} |" for line in lines)])


def cell(values: list[Any]) -> str:
    if isinstance(values[0], bool):
        return f"{sum(values)}/{len(values)}"
    largest = max(map(abs, values))
    digits = 0 if largest >= 100 or isinstance(values[0], int) else 1 if largest > 1 else 3
    mean, low, high = (f"{value:z.{digits}f}" for value in (np.mean(values), min(values), max(values)))
    return mean if low == high else f"{mean} ({low} to {high})"


def dots(
    panels: str, lines: Sequence[str], columns: Sequence[str], label: str, threshold: float | None = None
) -> Callable[[list[Row], Figure], None]:
    """One panel for each value of `panels`, one line for each of `lines`, and a dot for each seed."""

    def draw(rows: list[Row], figure: Figure) -> None:
        groups, names = grouped(rows, [panels], [*lines, *columns]), list(grouped(rows, lines, columns))
        figure.set_size_inches(3 + 3 * len(groups), 1.4 + 0.27 * len(names))
        every = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
        for axes, ((title,), own) in zip(every, groups.items(), strict=True):
            places = np.array([names.index(tuple(row[key] for key in lines)) for row in own])
            for number, column in enumerate(columns):
                offset = 0.2 * (number - (len(columns) - 1) / 2)
                style = {
                    "color": COLOURS[number],
                    "marker": "os^Dv"[number],
                    "label": column.replace("_", " "),
                }
                axes.scatter([row[column] for row in own], places + offset, 16, **style)
            if threshold is not None:
                axes.axvline(
                    threshold, color="black", linestyle="--", linewidth=1, label=f"{threshold:g} needed"
                )
            axes.set(
                title=f"seed {title}" if panels == "seed" else str(title).replace("_", " "), xlabel=label
            )
            axes.grid(axis="y", alpha=0.25)
        every[0].set_yticks(range(len(names)), [" ".join(map(str, name)) for name in names])
        every[0].set_ylabel(", ".join(lines))
        every[0].set_ylim(len(names) - 0.4, -0.6)
        figure.legend(
            *every[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
        )

    return draw
