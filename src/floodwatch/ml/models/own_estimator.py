"""A scikit-learn estimator of the user's own. It is stored with skops, which is no pickle."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import skops.io
from sklearn.utils.validation import has_fit_parameter

from floodwatch.config.methods import OwnModel
from floodwatch.errors import UserError
from floodwatch.ml.models.interface import Learned, Training
from floodwatch.plugins import load


@dataclass(frozen=True)
class OwnEstimator:
    estimator: Any  # It was given the classes that have rows, numbered from 0.
    classes: np.ndarray
    class_count: int

    def labels(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return self.probabilities(values).argmax(axis=1)
        return self.classes[np.asarray(self.estimator.predict(values), int).ravel()]

    def probabilities(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        if not hasattr(self.estimator, "predict_proba"):
            return np.eye(self.class_count)[self.labels(values)]
        probabilities = np.zeros((len(values), self.class_count))
        probabilities[:, self.classes] = self.estimator.predict_proba(values)
        return probabilities

    def to_stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        content = np.frombuffer(skops.io.dumps(self.estimator), np.uint8)
        return {"estimator": content, "classes": self.classes}, {"class_count": self.class_count}

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> Self:
        content = arrays["estimator"].tobytes()
        estimator = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
        return cls(estimator, arrays["classes"], **facts)


def learn_own_estimator(training: Training, settings: OwnModel) -> Learned:
    estimator = load(settings.path)(**settings.arguments)
    known = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if unseeded := [
        name for name, value in known.items() if name.endswith("random_state") and value is None
    ]:
        estimator.set_params(**dict.fromkeys(unseeded, training.seed))
    weights = {} if training.row_weights is None else {"sample_weight": training.row_weights}
    if weights and not has_fit_parameter(estimator, "sample_weight"):
        raise UserError(f"{settings.path} takes no sample_weight. Use balancers=copies for it.")
    classes, targets = np.unique(training.targets, return_inverse=True)
    estimator.fit(training.values, targets, **weights)
    return Learned(OwnEstimator(estimator, classes, training.class_count))
