"""What a paper needs: every table as CSV and LaTeX, and the commands that repeat the study."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace

import pandas as pd
import yaml

from floodwatch.balancing.registry import GANS
from floodwatch.config.schema import Settings
from floodwatch.errors import without_secrets
from floodwatch.reporting.blocks import Block, Cell, Section, Table
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.spreadsheets import to_csv
from floodwatch.steps.matching import choice_of
from floodwatch.steps.work import GAN_PIPELINE, MODEL_PIPELINES, entry_of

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


def settings_text(settings: Settings) -> str:
    """All settings as a parameters file, less secrets and those that only suit this machine."""
    portable = asdict(replace(settings, cluster=None, cores=None, memory_gb=None))
    return without_secrets(
        yaml.safe_dump(portable, sort_keys=False, allow_unicode=True, width=1_000)
    )


def repeat_commands(findings: Findings) -> list[str]:
    """Under the saved settings, these run every trial that the report shows."""
    work: dict[tuple[str, str], dict[str, dict[object, None]]] = {}
    for choice in map(choice_of, findings.trials):
        own = entry_of(choice.model, findings.settings).pipeline
        own = own if own in MODEL_PIPELINES else MODEL_PIPELINES[0]
        usual = findings.settings.split.method or findings.settings.pipeline[own].split
        pipeline = GAN_PIPELINE if choice.balancer in GANS or choice.split != usual else own
        # Models that ran with different balancers get a command each, or the lists would cross.
        chosen = work.setdefault((pipeline, choice.model if pipeline == GAN_PIPELINE else ""), {})
        for key in ("model", "selector", "balancer", "seed"):
            chosen.setdefault(f"{key}s", {})[getattr(choice, key)] = None
    return [
        f"kedro run --env repeat --pipeline={pipeline} --params "
        + ",".join(
            f"{key}={len(own) if key == 'seeds' else '+'.join(map(str, own))}"
            for key, own in chosen.items()
        )
        for (pipeline, _), chosen in work.items()
    ]
