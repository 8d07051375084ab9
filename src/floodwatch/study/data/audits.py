"""The leak audit of one fold: which columns its models may see, and what the others are worth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.errors import UserError, name_some
from floodwatch.ml.matrix import numbers_of
from floodwatch.ml.rows import Rows
from floodwatch.ml.sampling import stratified_sample
from floodwatch.ml.splits import TRAINING, TUNING, VALIDATION
from floodwatch.study.data.folds import PARTS_FILE, part_of, rows_in, rows_of
from floodwatch.study.data.ingest import columns_in
from floodwatch.study.data.stored_rows import load_rows
from floodwatch.study.data.tables import TARGET, leaks_in, positions_among, tested_rows
from floodwatch.tables.columns import Column
from floodwatch.tables.layout import Label, Role

_PROBED_ROWS = 10_000
_TOO_FINE = "varies only beyond its seventh digit, which models do not see"


@dataclass(frozen=True)
class AuditFold(Step):
    kind = "audits"
    fold: Artifact
    enabled: bool

    def build(self, folder: Path) -> Record:
        table = self.fold.linked("table").record
        columns = columns_in(table)
        candidates = [column for column in columns if column.is_input(table["about"]["leaks_kept"])]
        probed = self._samples(_PROBED_ROWS, [TRAINING], [TUNING, VALIDATION])
        constant, too_fine = self._unusable(probed[0], candidates)
        inferred = [
            column for column in candidates if not column.declared and column.name not in constant
        ]
        found = self._leaks_among(inferred) if self.enabled and inferred else {}
        inputs = [
            column.name
            for column in candidates
            if column.name not in (*found, *constant, *too_fine)
        ]
        if not inputs:
            raise UserError(
                f"{table['about']['dataset']} has no column left to learn from. Constant: "
                f"{name_some(constant + too_fine) or 'none'}. Taken for leaks: "
                f"{name_some(found) or 'none'}. "
                "Declare a true measurement with data.roles.COLUMN=feature."
            )
        known = {column.name: column.exclusion for column in columns if column not in candidates}
        return {
            "about": self.fold.record["about"],
            "fold": self.fold.name,
            "inputs": inputs,
            "excluded": known | dict.fromkeys(too_fine, _TOO_FINE) | found,
            "doubtful": [name for name, why in found.items() if _is_doubtful(why, table)],
            "constant": constant,
            **(self._probe(probed, columns, inputs, found) if self.enabled else {"suspect": {}}),
        }

    def _unusable(self, sample: pa.Table, columns: list[Column]) -> tuple[list[str], list[str]]:
        """The columns that are constant, and those that are so only once rounded to float32."""
        constant, too_fine = [], []
        for name in (column.name for column in columns):
            if _is_constant(numbers_of(sample[name]).astype(np.float32)):
                values = numbers_of(part_of(self.fold, TRAINING, [name])[name])
                if _is_constant(values):
                    constant.append(name)
                elif _is_constant(values.astype(np.float32)):
                    too_fine.append(name)
        return constant, too_fine

    def _leaks_among(self, inferred: list[Column]) -> dict[str, str]:
        table = self.fold.linked("table").record
        (sample,) = self._samples(tested_rows(len(inferred)), [TRAINING, TUNING, VALIDATION])
        return leaks_in(
            sample,
            inferred + positions_among(columns_in(table)),
            [Label(**label) for label in table["labels"]],
            sample[TARGET].to_numpy(),
            table.get("distinct_in", ()) if table["rows_left_out"]["repeated"] else (),
        )

    def _samples(self, size: int, *wanted: list[int]) -> list[pa.Table]:
        """A stratified sample of each of these groups of parts, from one pass over the table."""
        table, parts = self.fold.linked("table"), self.fold.arrays(PARTS_FILE)["parts"]
        targets, mask = load_rows(table, [TARGET])[TARGET].to_numpy(), np.zeros(len(parts), bool)
        for rows in (np.flatnonzero(np.isin(parts, group)) for group in wanted):
            mask[rows[stratified_sample(targets[rows], size, seed=0)]] = True
        sample = load_rows(table, mask=mask)
        return [sample.filter(np.isin(parts[mask], group)) for group in wanted]

    def _probe(
        self,
        samples: list[pa.Table],
        columns: list[Column],
        inputs: list[str],
        found: dict[str, str],
    ) -> Record:
        from floodwatch.ml.leaks.probes import find_suspects, probe_score

        leaks = [column.name for column in columns if column.stored and not column.is_input(False)]
        leaks += list(found)
        honest = [name for name in inputs if name not in leaks]
        names = list(dict.fromkeys(inputs + leaks))
        clocks = [column.name for column in columns if column.role == Role.CLOCK] + list(found)
        fitted, judged = (_probe_rows(part, names, samples[0], clocks) for part in samples)
        together = probe_score(fitted, judged, inputs)
        without = probe_score(fitted, judged, honest) if honest and honest != inputs else together
        suspects = find_suspects(fitted, judged, inputs, together)
        others = [name for name in inputs if name not in suspects]
        return {
            "suspect": suspects,
            "probe": {
                "inputs": together,
                "without_suspects": probe_score(fitted, judged, others)
                if suspects and others
                else None,
                "without_leaks": without,
                "with_leaks": probe_score(fitted, judged, names) if names != inputs else together,
                "each_leak_alone": {name: probe_score(fitted, judged, [name]) for name in leaks},
            },
        }


def audited_rows(audit: Artifact, part: int, names: list[str] | None = None) -> Rows:
    """One part of the audit's fold, in the columns that passed, or in some of them."""
    return rows_in(audit.linked("fold"), part, names or audit.record["inputs"])


def _is_doubtful(reason: str, table: Record) -> bool:
    """Whether an excluded column might be a real measurement, so that the report should name it."""
    is_sure_copy = "copy" in reason and len(table["labels"]) > 2
    return not (is_sure_copy or reason.startswith("is a counter:"))


def _is_constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all() or np.isnan(values).all())


def _probe_rows(table: pa.Table, names: list[str], training: pa.Table, clocks: list[str]) -> Rows:
    rows = rows_of(table, names)
    for name in set(clocks) & set(names):
        if pa.types.is_float64(table[name].type):  # Or float32 would blur the seconds.
            start = np.nan_to_num(np.fmin.reduce(training[name].to_numpy()))
            rows.values[:, names.index(name)] = table[name].to_numpy() - start
    return rows
