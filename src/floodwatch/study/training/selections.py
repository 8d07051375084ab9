"""The columns that one selector chooses in one fold."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from floodwatch.energy.recorder import Recorder
from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.ml.selection.registry import SELECTORS
from floodwatch.ml.splits import NO_PART, TRAINING
from floodwatch.plugins import load, module_of
from floodwatch.study.data.audits import audited_rows
from floodwatch.study.data.folds import fold_seed, table_of
from floodwatch.study.data.tables import bytes_of


@dataclass(frozen=True)
class SelectColumns(Step):
    kind = "selections"
    audit: Artifact
    selector: str
    settings: Any
    threads: int = field(default=1, compare=False)

    def options(self) -> Record:
        return asdict(self.settings) if self.settings else {}

    def plugins(self) -> tuple[str, ...]:
        return (module_of(SELECTORS[self.selector]),)

    def memory_bytes(self) -> float:
        return 3 * bytes_of(table_of(self.audit))

    def build(self, folder: Path) -> Record:
        select = load(SELECTORS[self.selector])
        # A selector with no settings goes by the columns' names, and is given no rows.
        rows = audited_rows(self.audit, TRAINING if self.settings else NO_PART)
        seed = fold_seed(self.audit.linked("fold"))
        with threadpool_limits(self.threads), Recorder() as recorder:
            selection = select(rows, self.settings, seed, self.threads)
        return {
            "columns": selection.columns,
            "pca": selection.pca,
            "details": selection.details | selection.explain(),
            "about": self.audit.record["about"] | {"selector": self.selector},
            "audit": self.audit.name,
            "phases": {"selection": recorder.reading.to_json()},
        }
