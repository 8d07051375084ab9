"""PSO-DT's full search against PySwarms with scikit-learn's cross_val_score, on the same cores."""

import warnings
from dataclasses import replace

import numpy as np
from joblib import Parallel, cpu_count, delayed
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import fold, held_out_macro_f1, seconds, verdict
from floodwatch.config.defaults import default_section
from floodwatch.ml.selection.pso import masks_at, search, select_by_swarm

SETTINGS = default_section("selector.pso")
LARGE_ROWS, TIMED_MASKS = 300_000, 6


def stock_fitness(values, targets):
    with warnings.catch_warnings(action="ignore"):
        tree = DecisionTreeClassifier(random_state=0)
        score = cross_val_score(tree, values, targets, cv=3, scoring="f1_macro").mean()
    return score - SETTINGS.column_price * values.shape[1]


def stock_swarm(rows, masks):
    jobs = (delayed(stock_fitness)(rows.values[:, mask], rows.targets) for mask in masks)
    return np.array(Parallel(cpu_count())(jobs))


def compare(number):
    """In one fold: the seconds and the held-out score of our search and of the stock one."""
    parts = fold("ddos_types", number=number)
    rows, chosen = parts[0], {"all": list(parts[0].columns)}

    def ours():
        chosen["ours"] = select_by_swarm(rows, SETTINGS, number, cpu_count()).columns

    def stock():
        position, _ = search(
            lambda masks: stock_swarm(rows, masks), len(rows.columns), SETTINGS, number
        )
        chosen["stock"] = np.array(rows.columns)[masks_at(position[None], SETTINGS)[0]].tolist()

    stock_swarm(rows, np.ones((4, len(rows.columns)), bool))  # Starts the workers.
    times = seconds(ours, 2), seconds(stock, 1)
    # Five forests each, as one forest's luck is larger than the gap in question.
    scores = {
        name: np.mean([held_out_macro_f1("bagdt", parts, columns, seed=seed) for seed in range(5)])
        for name, columns in chosen.items()
    }
    print(
        f"fold {number}, {len(rows):,} rows: {times[0]:.2f} s against {times[1]:.1f} s; BagDT's macro-F1:",
        *(
            f"{name} {scores[name]:.4f} on {len(columns)} columns,"
            for name, columns in chosen.items()
        ),
    )
    return (
        *times,
        scores["ours"],
        scores["stock"],
        scores["all"],
        len(chosen["ours"]) / len(rows.columns),
    )


def large_table():
    """Real rows with their continuous columns jittered, so that nearly all are distinct."""
    random, rows = np.random.default_rng(0), fold("ddos_types")[0]
    rows = rows.take(random.integers(len(rows), size=LARGE_ROWS))
    continuous = [len(np.unique(column)) > 50 for column in rows.values.T]
    jitter = 1 + random.normal(0, 0.05, rows.values.shape) * continuous
    return replace(rows, values=(rows.values * jitter).astype(np.float32))


def main():
    ours, stock, our_score, stock_score, full_score, share = np.mean(
        [compare(n) for n in range(3)], axis=0
    )
    verdict("speed over the stock search", stock / ours, at_least=10)
    verdict(
        "macro-F1 lost against the stock search's columns", stock_score - our_score, at_most=0.005
    )
    verdict("macro-F1 lost against all columns", full_score - our_score, at_most=0.005)
    verdict("share of columns kept", share, at_most=0.5)

    rows = large_table()
    masks = masks_at(np.random.default_rng(0).random((TIMED_MASKS, len(rows.columns))), SETTINGS)
    stock = (
        seconds(lambda: stock_swarm(rows, masks), 1)
        / TIMED_MASKS
        * SETTINGS.particles
        * SETTINGS.iterations
    )
    ours = seconds(lambda: select_by_swarm(rows, SETTINGS, 0, cpu_count()), 1)
    print(
        f"{LARGE_ROWS:,} rows: {ours:.1f} s against {stock:.0f} s, projected from {TIMED_MASKS} masks"
    )
    verdict(
        f"speed over the stock search, ours on a sample of {SETTINGS.max_rows:,}",
        stock / ours,
        at_least=30,
    )
