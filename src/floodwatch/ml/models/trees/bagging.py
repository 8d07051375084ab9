"""One decision tree, and BagDT: many of them, each on a bootstrap sample."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from floodwatch.config import methods
from floodwatch.inference.forest import Forest
from floodwatch.ml.models.interface import Learned, Training
from floodwatch.ml.models.trees.conversion import from_bagged


def described(forest: Forest, learners: int | None = None) -> Learned:
    return Learned(
        forest, {"learners": learners or len(forest.sizes), "nodes": int(forest.sizes.sum())}
    )


def tree_options(settings: methods.Tree) -> dict[str, Any]:
    return {
        "criterion": settings.criterion,
        "max_depth": settings.max_depth,
        "min_samples_leaf": settings.min_leaf_rows,
    }


def learn_tree(training: Training, settings: methods.Tree) -> Learned:
    tree = DecisionTreeClassifier(random_state=training.seed, **tree_options(settings))
    tree.fit(training.values, training.targets, sample_weight=training.row_weights)
    return described(from_bagged([tree], tree.classes_, training.class_count))


def grow_bagged(training: Training, settings: methods.BagDT) -> RandomForestClassifier:
    # With every column at each split this is plain bagging, and it copies no rows.
    forest = RandomForestClassifier(
        settings.trees,
        max_features=settings.column_share,
        n_jobs=training.threads,
        random_state=training.seed,
        **tree_options(settings),
    )
    return forest.fit(training.values, training.targets, sample_weight=training.row_weights)


def learn_bagdt(training: Training, settings: methods.BagDT) -> Learned:
    forest = grow_bagged(training, settings)
    return described(from_bagged(forest.estimators_, forest.classes_, training.class_count))
