"""A machine's fitted power model, and the file that keeps it."""

import json
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from floodwatch.config.schema import Energy, PowerModel
from floodwatch.errors import UserError, check_format
from floodwatch.files.filesystems import to_json
from floodwatch.files.local import replace_files

FORMAT = 1


@dataclass(frozen=True)
class Calibration:
    machine: str
    model: PowerModel
    against: str
    error_watts: float  # Root mean square, on readings that the fit did not see.
    error_share: float

    def __str__(self) -> str:
        base, cpu, gpu, memory = astuple(self.model)
        return (
            f"Watts = {base:.2f} + {cpu:.3f} × CPU% + {gpu:.3f} × GPU% + {memory:.3f} × memory%\n"
            f"Error on held-out readings: {self.error_watts:.2f} W ({self.error_share:.1%}), "
            f"against {self.against}."
        )


def save_calibration(calibration: Calibration, path: Path) -> None:
    content = to_json({"format": FORMAT} | asdict(calibration))
    replace_files({path: content})


def load_calibration(settings: Energy) -> Calibration | None:
    path = Path(settings.calibration)
    if not path.exists():
        if settings.source == "calibrated":
            raise UserError(f"energy.source=calibrated needs {path}. Run `floodwatch calibrate`.")
        return None
    try:
        stored = json.loads(path.read_bytes())
        check_format(str(path), stored.pop("format"), FORMAT)
        return Calibration(**stored | {"model": PowerModel(**stored["model"])})
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error}). Run `floodwatch calibrate` again.") from None
