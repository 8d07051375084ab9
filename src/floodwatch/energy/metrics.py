"""Scores per joule, emissions, and when a dearer training has paid for itself."""

_JOULES_PER_KWH = 3.6e6


def efficiency(
    accuracy: float,
    macro_f1: float,
    test_rows: int,
    joules_per_row: float | None,
    training_joules: float | None,
) -> dict[str, float | None]:
    """Paper 3's APJ, F1PJ and EPS, and the first two per million rows, which compare across sets."""
    test_joules = joules_per_row and joules_per_row * test_rows
    million_joules = joules_per_row and joules_per_row * 1e6
    total = test_joules + training_joules if test_joules and training_joules is not None else None
    return {
        "predict_joules": test_joules or None,
        "joules_per_million_rows": million_joules or None,
        "apj": _per(accuracy, test_joules),
        "f1pj": _per(macro_f1, test_joules),
        "apj_per_million_rows": _per(accuracy, million_joules),
        "f1pj_per_million_rows": _per(macro_f1, million_joules),
        "eps": total and total / test_rows,
        "eps_inference": joules_per_row or None,
        "total_joules": total,
    }


def co2_grams(joules: float | None, grid_grams_per_kwh: float) -> float | None:
    return None if joules is None else joules / _JOULES_PER_KWH * grid_grams_per_kwh


def break_even_rows(extra_training_joules: float, joules_saved_per_row: float) -> float | None:
    """Predictions after which the dearer training is repaid; None if it never is."""
    if joules_saved_per_row <= 0:
        return None
    return max(0.0, extra_training_joules) / joules_saved_per_row


def _per(score: float, joules: float | None) -> float | None:
    return score / joules if joules else None
