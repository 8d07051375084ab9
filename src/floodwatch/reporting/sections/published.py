"""The papers' own figures, beside those of a study that uses their settings."""

import pandas as pd

from floodwatch.reporting.blocks import Cell, Table, number, spread
from floodwatch.reporting.results import exported_bytes
from floodwatch.reporting.sections.models import ranked

# By paper and task: each model's accuracy in percent, and its megabytes where they are given.
_PUBLISHED: dict[tuple[str, str], dict[str, tuple[float, float | None]]] = {
    ("ensemble", "ddos_types"): {
        "bagdt": (99.96, 1.70),
        "subspace_knn": (99.65, 3472),
        "adaboost": (83.23, None),
        "rusboost": (66.11, 117),
    },
    ("gan", "binary"): dict.fromkeys(
        ("mlp + wgan_gp", "logistic + smote", "cnn_tcn + smote"), (99.99, None)
    ),
    ("deep", "binary"): {"dnn": (99.2, None), "cnn": (99.0, None), "transformer": (98.8, None)},
    ("deep", "ddos3"): dict.fromkeys(("dnn", "cnn", "transformer"), (99.9, None)),
    ("deep", "ddos12"): {"dnn": (93.0, None), "cnn": (92.7, None), "transformer": (92.5, None)},
}
_THEIR_ROWS = {
    "gan": "1.83 million rows of BoT-IoT",
    "ensemble": "173,777 rows of CICIoT2023",
    "deep": "3 million rows of CICIoT2023",
}


def published_table(paper: str | None, results: pd.DataFrame, rows_here: int) -> Table | None:
    published = _PUBLISHED.get((paper or "", results["task"].iloc[0]), {})
    rows: list[list[Cell | str]] = [
        [
            name,
            spread(100 * trials["accuracy"], ".2f"),
            number(figures[0], ".2f"),
            number(exported_bytes(trials) / 1e6, "si"),
            number(figures[1], ",g"),
        ]
        for name, trials in ranked(results).items()
        if (
            figures := published.get(trials["model"].iloc[0])
            or published.get("{model} + {balancer}".format(**trials.iloc[0]))
        )
    ]
    if not paper or not rows:
        return None
    return Table(
        "Beside the paper",
        ["Model", "Accuracy here, %", "Published, %", "MB here", "Published MB"],
        rows,
        f"The paper used {_THEIR_ROWS[paper]} with the leaking columns; this study has {rows_here:,} rows.",
    )
