"""Make each export, run it against the Python model, and keep it only if they agree."""

import logging
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from floodwatch.export.c_model import CModel
from floodwatch.export.c_source import is_dense, to_c
from floodwatch.export.onnx_graph import to_onnx
from floodwatch.inference.detector_folder import SOURCE_FILE, verdicts
from floodwatch.inference.forest import Forest
from floodwatch.inference.model import Model
from floodwatch.inference.onnx_model import ONNX_FILE, OnnxModel
from floodwatch.ml.models.neighbours import Neighbours

log = logging.getLogger(__name__)
_NETWORK_AGREEMENT = 0.9999  # Runtimes round their sums differently. Trees must agree on every row.


@dataclass
class Exports:
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # For the model card.


def checked_exports(
    model: Model, rows: np.ndarray, compiler: str | None, benign: int | None, threshold: float
) -> Exports:
    if isinstance(model.predictor, Neighbours):
        reason = "it searches its stored training rows, which a small device has no room for"
        return Exports(notes=[f"There is no ONNX or C of this model: {reason}."])
    is_forest = isinstance(model.predictor, Forest)
    if not is_forest and not hasattr(model.predictor, "module"):
        return Exports(
            notes=["There is no ONNX or C of this model: they cover trees and networks."]
        )
    exports = Exports()
    expected, _ = verdicts(model.probabilities(rows), benign, threshold)

    def keep(
        name: str, files: dict[str, bytes], labels: Callable[..., np.ndarray], size: str
    ) -> None:
        started = time.perf_counter()
        agreed = int((labels(rows) == expected).sum())
        rate = len(rows) / (time.perf_counter() - started)
        agreement = f"{agreed:,} of {len(rows):,} held-out rows get the Python detector's label"
        if agreed < len(rows) * (1 if is_forest else _NETWORK_AGREEMENT):
            exports.notes.append(f"**{name} was not kept**: only {agreement}.")
            log.warning("The %s export was not kept: only %s.", name, agreement)
        else:
            exports.files |= files
            exports.notes.append(
                f"{name}: {agreement}; {size}; {rate:,.0f} rows a second on one core."
            )

    content = to_onnx(model, benign, threshold)
    keep("ONNX", {ONNX_FILE: content}, OnnxModel(content).labels, f"{len(content):,} bytes")
    if not is_forest and not is_dense(model):
        exports.notes.append("There is no C of this model: that covers trees and dense networks.")
        return exports
    files, trouble = to_c(model, benign, threshold), "there was no C compiler"
    try:
        if compiler:
            built = CModel(files, compiler)
            keep("C", files, built.labels, f"{built.object_bytes:,} bytes as an object file")
            return exports
    except (subprocess.CalledProcessError, OSError) as error:
        trouble = "it could not be built and loaded here"
        log.warning("The C export is unchecked: %s", getattr(error, "stderr", None) or error)
    exports.files |= files
    exports.notes.append(
        f"C: **unchecked**, as {trouble}; {len(files[SOURCE_FILE]):,} bytes of source."
    )
    return exports
