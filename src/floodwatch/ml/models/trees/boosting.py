"""AdaBoost, RUSBoost and histogram gradient boosting."""

from typing import Any

import numpy as np
from imblearn.ensemble import RUSBoostClassifier
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from floodwatch.config import methods
from floodwatch.ml.models.interface import Learned, Training
from floodwatch.ml.models.trees.bagging import described, tree_options
from floodwatch.ml.models.trees.conversion import from_adaboost, from_gradient_boosting


def _options(training: Training, settings: methods.AdaBoost) -> dict[str, Any]:
    return {
        "estimator": DecisionTreeClassifier(
            max_features=settings.column_share, **tree_options(settings)
        ),
        "n_estimators": settings.trees,
        "learning_rate": settings.rate,
        "random_state": training.seed,
    }


def learn_adaboost(training: Training, settings: methods.AdaBoost) -> Learned:
    booster = AdaBoostClassifier(**_options(training, settings))
    booster.fit(training.values, training.targets, sample_weight=training.row_weights)
    return described(from_adaboost(booster, training.class_count))


def learn_rusboost(training: Training, settings: methods.RusBoost) -> Learned:
    counts = dict(zip(*np.unique(training.targets, return_counts=True), strict=True))
    # Down to the smallest class alone, a class of ten rows would leave ten rows of each.
    quota = max(min(counts.values()), settings.least_class_rows)
    quotas = {target: min(count, quota) for target, count in counts.items()}
    booster = RUSBoostClassifier(sampling_strategy=quotas, **_options(training, settings))
    booster.fit(training.values, training.targets, sample_weight=training.row_weights)
    return described(from_adaboost(booster, training.class_count))


def learn_boosted_trees(training: Training, settings: methods.BoostedTrees) -> Learned:
    booster = HistGradientBoostingClassifier(
        learning_rate=settings.rate,
        max_iter=settings.rounds,
        max_leaf_nodes=settings.leaves,
        min_samples_leaf=settings.min_leaf_rows,
        l2_regularization=settings.l2,
        max_features=settings.column_share,
        early_stopping=True,
        n_iter_no_change=settings.patience,
        tol=1e-4,
        random_state=training.seed,
    )
    known = np.isin(training.tuning_targets, training.targets)
    targets, weights = training.tuning_targets[known], training.class_weights
    booster.fit(
        training.values,
        training.targets,
        sample_weight=training.row_weights,
        X_val=training.tuning_values[known],
        y_val=targets,
        sample_weight_val=None if weights is None else weights[targets],
    )
    rounds = max(1, int(booster.validation_score_.argmax()))  # Its first score is before any tree.
    return described(from_gradient_boosting(booster, rounds, training.class_count), rounds)
