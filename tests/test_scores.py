import numpy as np
import pytest
from sklearn import metrics

from floodwatch.ml.scores import score


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = random.choice(4, 500, p=[0.7, 0.2, 0.08, 0.02])
    votes = random.integers(1, 6, (500, 4)) + 2 * np.eye(4)[truth]  # Many ties.
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    predicted, one_hot = probabilities.argmax(axis=1), np.eye(4)[truth]
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "false_positive_rate": (predicted[truth == 1] != 1).mean(),
        "mean_class_false_positive_rate": np.mean(
            [(predicted[truth != c] == c).mean() for c in range(4)]
        ),
    }
    for average in ("macro", "weighted"):
        values = metrics.precision_recall_fscore_support(truth, predicted, average=average)
        expected |= {
            f"{average}_{n}": v for n, v in zip(("precision", "recall", "f1"), values, strict=False)
        }
    for prefix, average in (("", "macro"), ("micro_", "micro")):
        expected[f"{prefix}roc_auc"] = metrics.roc_auc_score(
            one_hot, probabilities, average=average
        )
        expected[f"{prefix}pr_auc"] = metrics.average_precision_score(
            one_hot, probabilities, average=average
        )
    scores = score(truth, probabilities, benign=1)
    assert scores["summary"] == pytest.approx(expected)
    np.testing.assert_array_equal(scores["confusion"], metrics.confusion_matrix(truth, predicted))


def test_an_absent_class_has_no_score_and_does_not_count():
    scores = score(np.array([0, 0, 2]), np.eye(3)[[0, 0, 2]], benign=1)
    assert scores["summary"]["macro_f1"] == 1
    assert scores["summary"]["false_positive_rate"] is None
    assert scores["per_class"]["roc_auc"] == [1, None, 1]
