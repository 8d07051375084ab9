"""What a paper needs: every table as CSV and LaTeX, and the commands that repeat the study."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import yaml

from floodwatch.config.model_registry import MODELS
from floodwatch.engine.store import Record
from floodwatch.errors import without_secrets
from floodwatch.ml.balancing.registry import GANS
from floodwatch.reporting.blocks import Block, Cell, Section, Table
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.spreadsheets import to_csv
from floodwatch.study.planning.choices import GAN_PIPELINE, MODEL_PIPELINES, split_of

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
    | {"±": r"$\pm$", "µ": r"$\mu$", "₂": "$_2$", "–": "--", "\n": " ", "\r": " "}
)


def table_files(blocks: list[Block]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for place, table in _tables(blocks):
        stem = name = f"tables/{slug(place)}/{slug(table.title)}"
        while f"{name}.csv" in files:
            name = f"{stem}_{sum(known.startswith(stem) for known in files) // 2 + 1}"
        files |= {f"{name}.csv": to_csv(as_frame(table)), f"{name}.tex": as_latex(table).encode()}
    return files


def slug(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower()).strip("_")[:80] or "study"


def _tables(blocks: list[Block], place: str = "") -> Iterator[tuple[str, Table]]:
    for block in blocks:
        if isinstance(block, Section):
            yield from _tables(block.blocks, place or block.title)
        elif isinstance(block, Table):
            yield place, block


def as_frame(table: Table) -> pd.DataFrame:
    """Numbers at full precision, with a column for the deviation wherever there is one."""
    columns = {}
    for name, cells in zip(table.header, zip(*table.rows, strict=True), strict=True):
        columns[name] = [cell.value if isinstance(cell, Cell) else cell for cell in cells]
        deviations = [cell.deviation if isinstance(cell, Cell) else None for cell in cells]
        if any(deviation is not None for deviation in deviations):
            columns[f"{name} (deviation)"] = deviations
    return pd.DataFrame(columns)


def as_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    alignment = "".join("r" if isinstance(cell, Cell) else "l" for cell in table.rows[0])
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line(list(table.header)),
            r"\midrule",
            *(
                line([cell.text if isinstance(cell, Cell) else cell for cell in row])
                for row in table.rows
            ),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def settings_text(parameters: Mapping[str, Any]) -> str:
    """The settings as a parameters file, with no secret in its URLs."""
    text = yaml.safe_dump(dict(parameters), sort_keys=False, allow_unicode=True, width=1_000)
    return without_secrets(text)


def repeat_commands(findings: Findings) -> list[str]:
    """Under the saved settings, these run every trial that the report shows."""
    runs: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for trial in findings.trials:
        about = trial.record["about"]
        pipeline = (
            MODELS[about["model"]].pipeline if about["model"] in MODELS else MODEL_PIPELINES[0]
        )
        usual_split = split_of(trial.linked("table"), pipeline, findings.settings)
        if about["balancer"] in GANS or about["split"] != usual_split:
            # Its models ran with different balancers, so each gets a command, or the lists would cross.
            runs[GAN_PIPELINE, about["model"]].append(about)
        else:
            runs[pipeline, ""].append(about)
    return [
        f"kedro run --env repeat --pipeline={pipeline} --params {_params_of(trials)}"
        for (pipeline, _), trials in runs.items()
    ]


def _params_of(trials: list[Record]) -> str:
    names = {
        key: dict.fromkeys(about[key] for about in trials)
        for key in ("model", "selector", "balancer")
    }
    lists = [f"{key}s={'+'.join(names[key])}" for key in names]
    return ",".join([*lists, f"seeds={1 + max(about['seed'] for about in trials)}"])
