"""Subspace KNN against scikit-learn's BaggingClassifier of KNNs, on the same scaled rows."""

from functools import partial

from joblib import cpu_count
from sklearn.ensemble import BaggingClassifier
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common import fold, seconds, trained, verdict


def main():
    # With 15 columns or fewer scikit-learn uses a k-d tree, and with more, brute force.
    for task, dataset, width in (
        ("ddos_types", "CICIoT2023", 26),
        ("ddos_types", "CICIoT2023", 13),
        ("category", "ToN-IoT", 99),
    ):
        parts = fold(task, dataset)
        columns = list(parts[0].columns[:width])
        model = trained("subspace_knn", parts, columns)
        rows, queries = parts[0].with_columns(columns), parts[2].with_columns(columns).values
        scaled = model.encoder.transform(rows.values)
        peer = BaggingClassifier(
            KNeighborsClassifier(), 50, max_features=0.7, bootstrap=False, random_state=0
        )
        peer.fit(scaled, rows.targets)
        ours = seconds(partial(model.labels, queries, cpu_count()))
        theirs = min(
            seconds(
                partial(peer.set_params(n_jobs=jobs).predict, model.encoder.transform(queries)), 2
            )
            for jobs in (None, cpu_count())
        )
        speeds = f"{len(queries) / ours:,.0f} against {len(queries) / theirs:,.0f} rows/s"
        print(f"\n{dataset}, {scaled.shape}: {speeds}")
        verdict("speed over scikit-learn", theirs / ours, at_least=2)
        verdict(
            "bytes over one float32 copy of the rows",
            len(model.to_bytes()) / scaled.nbytes,
            at_most=1.2,
        )
