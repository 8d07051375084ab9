"""floodwatch's selectors, balancers and models as scikit-learn and imbalanced-learn estimators.

    make_pipeline(Selector("pso"), Balancer("smote"), Classifier("bagdt", {"trees": 20}))

Each takes a registered name, and the settings that differ from those in conf/base. Input is an
array or a DataFrame; a DataFrame's text columns are categories.
"""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from floodwatch.config.defaults import default_parameters, default_section, merge
from floodwatch.config.model_registry import MODELS
from floodwatch.config.validation import validate
from floodwatch.errors import UserError, suggest
from floodwatch.inference.categories import category_code
from floodwatch.ml.balancing.interface import Imbalanced
from floodwatch.ml.balancing.registry import BALANCERS
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.models.training import Recipe, train_model
from floodwatch.ml.rows import Rows
from floodwatch.ml.selection.registry import SELECTORS
from floodwatch.ml.splits import hold_back
from floodwatch.plugins import load


class _Registered(BaseEstimator):
    def __init__(
        self,
        name: str,
        settings: dict[str, Any] | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.name, self.settings, self.random_state, self.n_jobs = (
            name,
            settings,
            random_state,
            n_jobs,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _threads(self) -> int:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else cpu_count()

    def _own_settings(self, family: str, registry: Collection[str], changes: Any) -> Any:
        if self.name not in registry:
            raise UserError(f"There is no {family} {self.name!r}. {suggest(self.name, registry)}")
        if self.name not in default_parameters()[family] and not changes:
            return None
        return _section(f"{family}.{self.name}", changes)

    def _rows(self, X: Any, y: Any) -> Rows:
        labels = column_or_1d(y)
        check_classification_targets(labels)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        values = self._values(X, reset=True)
        if len(values) != len(targets):
            raise ValueError(f"X has {len(values)} rows, and y has {len(targets)}")
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(values.shape[1])])
        return Rows(values, targets, tuple(names), self.is_category_)

    def _values(self, X: Any, reset: bool = False) -> np.ndarray:
        if isinstance(X, pd.DataFrame):
            if reset:
                self.is_category_ = np.array(
                    [not pd.api.types.is_numeric_dtype(t) for t in X.dtypes]
                )
            for position in np.flatnonzero(self.is_category_[: X.shape[1]]):
                index, distinct = pd.factorize(X.iloc[:, position])
                X = X.copy(deep=False)
                X.isetitem(
                    position, np.array([*(category_code(str(c)) for c in distinct), np.nan])[index]
                )
        elif reset:
            self.is_category_ = np.zeros(np.shape(X)[-1], bool)
        values = validate_data(
            self, X, reset=reset, dtype=np.float32, order="C", ensure_all_finite=False
        )
        return np.where(np.isinf(values), np.nan, values) if reset else values


def _section(path: str, changes: dict[str, Any] | None) -> Any:
    family, name = path.split(".")
    if name not in default_parameters()[family]:
        raise UserError(f"{path} has no settings.")
    values = merge(default_parameters()[family][name], changes or {})
    return validate(type(default_section(path)), values, path)


class Classifier(ClassifierMixin, _Registered):
    """Any model. One that stops early or prunes holds back validation rows from those given."""

    def fit(self, X: Any, y: Any, validation: tuple[Any, Any] | None = None) -> Self:
        settings = self._own_settings("model", MODELS, self.settings)
        rows = held = self._rows(X, y)
        if validation:
            targets = pd.Index(self.classes_).get_indexer(column_or_1d(validation[1]))
            held = Rows(self._values(validation[0]), targets, rows.columns, rows.is_category)
            held = held.take(np.flatnonzero(targets >= 0))
        elif MODELS[self.name].is_tuned:
            share = default_section("split").validation_share
            is_held = hold_back(rows.targets, share, self.random_state)
            rows, held = rows.take(np.flatnonzero(~is_held)), rows.take(np.flatnonzero(is_held))
        recipe = Recipe(
            MODELS[self.name],
            settings,
            default_section("features").max_categories,
            self.random_state,
        )
        names = tuple(map(str, self.classes_))
        self.model_, self.details_ = train_model(recipe, rows, held, names, threads=self._threads)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classes_[self.model_.labels(self._values(X), self._threads)]

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.probabilities(self._values(X), self._threads)


class Selector(SelectorMixin, _Registered):
    """Any selector. `mrmr_pca` and `corr_pca` give principal components of the columns they keep."""

    def fit(self, X: Any, y: Any) -> Self:
        settings = self._own_settings("selector", SELECTORS, self.settings)
        rows = self._rows(X, y)
        selection = load(SELECTORS[self.name])(rows, settings, self.random_state, self._threads)
        self.support_ = np.isin(rows.columns, selection.columns)
        self.details_ = selection.details | selection.explain()
        self.pca_ = None
        if selection.pca:
            categories = default_section("features").max_categories
            chosen = rows.with_columns(selection.columns)
            self.pca_ = fit_encoder(chosen, "log_standard", categories, pca=selection.pca)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        if self.pca_:
            return self.pca_.transform(np.ascontiguousarray(self._values(X)[:, self.support_]))
        if isinstance(X, pd.DataFrame):  # Its text columns stay text for the next step.
            return validate_data(self, X, reset=False, skip_check_array=True).loc[:, self.support_]
        return self._values(X)[:, self.support_]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        if self.pca_:
            return np.array([f"pca{axis}" for axis in range(self.pca_.width)], object)
        return super().get_feature_names_out(input_features)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class Balancer(_Registered):
    """Any balancer that makes rows. `settings` may hold `growth` beside the balancer's own."""

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The given rows, followed by the synthetic ones."""
        changes = dict(self.settings or {})
        growth = _section("balancer.growth", changes.pop("growth", None))
        settings = self._own_settings("balancer", BALANCERS, changes)
        rows = self._rows(X, y)
        task = Imbalanced(rows, len(self.classes_), growth, self.random_state)
        balanced = load(BALANCERS[self.name])(task, settings)
        if balanced.class_weights is not None:
            raise UserError(f"{self.name} makes no rows; it can be used in a study only.")
        synthetic, self.details_ = (
            balanced.synthetic or rows.take(np.empty(0, int)),
            balanced.details,
        )
        labels = np.r_[column_or_1d(y), self.classes_[synthetic.targets]]
        if not isinstance(X, pd.DataFrame):
            return np.vstack([X, synthetic.values]), labels
        new = pd.DataFrame(synthetic.values, columns=X.columns)
        for position in np.flatnonzero(rows.is_category):
            texts = {
                category_code(str(cell)): cell for cell in X.iloc[:, position].dropna().unique()
            }
            new.isetitem(position, new.iloc[:, position].map(texts))
        return pd.concat([X, new], ignore_index=True), pd.Series(
            labels, name=getattr(y, "name", None)
        )
