"""Quick scores from one tree, to show what each column, and each leak, is worth."""

import numpy as np
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from floodwatch.ml.rows import Rows

_SUSPECT_MARGIN = 0.02


def probe_score(training: Rows, validation: Rows, columns: list[str]) -> float:
    """Validation macro-F1 of a tree that sees only these columns."""
    tree = DecisionTreeClassifier(min_samples_leaf=2, random_state=0)
    tree.fit(training.with_columns(columns).values, training.targets)
    predicted = tree.predict(validation.with_columns(columns).values)
    return float(f1_score(validation.targets, predicted, average="macro"))


def find_suspects(
    training: Rows, validation: Rows, columns: list[str], together: float
) -> dict[str, str]:
    """Columns that alone predict about as well as all of them, which score `together`."""
    class_count = len(np.unique(training.targets))
    if len(columns) < 2 or together < 1 / class_count + 0.2:  # Then nothing predicts well.
        return {}
    suspects = {}
    for name in columns:
        values = training.with_columns([name]).values
        # A column of k values can name at most k classes, so most flags need no tree.
        if len(np.unique(values)) / class_count < together - _SUSPECT_MARGIN:
            continue
        alone = probe_score(training, validation, [name])
        if alone >= together - _SUSPECT_MARGIN:
            suspects[name] = (
                f"alone it gives a tree a macro-F1 of {alone:.3f}, against {together:.3f} "
                "for all columns"
            )
    return suspects
