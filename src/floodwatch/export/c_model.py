"""Exported C, compiled here and called from Python, so that it can be checked."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from floodwatch.inference.detector_folder import SOURCE_FILE

FLAGS = ("-std=c99", "-Wall", "-Wextra", "-Werror", "-O2")
_LOOP = """
#include "model.h"
void predict_rows(const float *rows, int count, int *labels) {
    for (int at = 0; at < count; at++, rows += FLOODWATCH_COLUMNS) labels[at] = floodwatch_predict(rows);
}
"""


def find_compiler() -> str | None:
    return next(filter(None, map(shutil.which, (os.getenv("CC", "cc"), "gcc", "clang"))), None)


class CModel:
    """Compiles exported C and calls it. Raises `CalledProcessError` if it does not build."""

    def __init__(self, files: dict[str, bytes], compiler: str) -> None:
        with TemporaryDirectory(ignore_cleanup_errors=True) as name:
            for file, content in (files | {"loop.c": _LOOP.encode()}).items():
                (Path(name) / file).write_bytes(content)
            for arguments in (
                ("-c", SOURCE_FILE, "-o", "model.o"),
                ("-shared", "model.o", "loop.c", "-lm", "-o", "model.so"),
            ):
                command = [compiler, *FLAGS, "-fPIC", *arguments]
                subprocess.run(command, cwd=name, check=True, capture_output=True, text=True)
            self.object_bytes = (Path(name) / "model.o").stat().st_size
            self.library = ctypes.CDLL(str(Path(name) / "model.so"))

    def labels(self, values: np.ndarray) -> np.ndarray:
        values, labels = np.ascontiguousarray(values, np.float32), np.empty(len(values), np.intc)
        self.library.predict_rows(values.ctypes, len(values), labels.ctypes)
        return labels
