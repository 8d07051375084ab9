"""What every registered model and balancer must do."""

from dataclasses import replace

import numpy as np
import pytest
from small_settings import CHANGES

from floodwatch.config.defaults import default_parameters, default_section
from floodwatch.config.model_registry import MODELS
from floodwatch.inference.model import Model
from floodwatch.ml.balancing.interface import Imbalanced
from floodwatch.ml.balancing.registry import BALANCERS
from floodwatch.ml.models.training import Recipe, train_model
from floodwatch.ml.rows import Rows
from floodwatch.plugins import load

CLASSES = ("large", "absent", "medium", "small", "two rows")


def settings_of(family, name):
    path = f"{family}.{name}"
    return (
        default_section(path, **CHANGES.get(path, {}))
        if name in default_parameters()[family]
        else None
    )


def awkward_rows(seed):
    """Gaps, a heavy tail, a constant, a category, a class of two rows and a class of none."""
    random = np.random.default_rng(seed)
    targets = random.permutation(np.repeat([0, 2, 3, 4], [400, 200, 40, 2]))
    values = np.column_stack(
        [
            random.normal(3 * targets),
            np.exp(random.normal(3 * targets)),
            random.poisson(1 + 4 * (targets == 2)),
            np.full(642, 7),
            random.choice([111, 222, 333], 642),
            random.normal(size=642),
        ]
    ).astype(np.float32)
    values[random.random(642) < 0.05, 5] = np.nan
    return Rows(values, targets, tuple("abcdef"), np.arange(6) == 4)


def trained(name, seed=0, **options):
    recipe = Recipe(MODELS[name], settings_of("model", name), 16, seed)
    return train_model(recipe, awkward_rows(0), awkward_rows(1), CLASSES, **options)[0]


@pytest.mark.parametrize("name", MODELS)
def test_model(name):
    model, test = trained(name), awkward_rows(2)
    test.values[:5, 4] = 999  # A category that training never saw.
    test.values[5:10, 0] = np.nan
    probabilities = model.probabilities(test.values)
    assert probabilities.shape == (642, 5) and probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    labels = model.labels(test.values, threads=2)
    np.testing.assert_allclose(
        probabilities[np.arange(642), labels], probabilities.max(axis=1), atol=1e-6
    )
    assert (labels == test.targets).mean() > 0.9
    assert model.labels(test.values[:0]).shape == (0,)
    np.testing.assert_allclose(model.probabilities(test.values[:1]), probabilities[:1], atol=1e-5)
    reloaded = Model.from_bytes(model.to_bytes())
    np.testing.assert_array_equal(reloaded.probabilities(test.values), probabilities)
    assert trained(name).to_bytes() == model.to_bytes()


@pytest.mark.parametrize("name", MODELS)
def test_model_heeds_class_weights(name):
    assert (
        trained(name, class_weights=np.array([1, 1, 0.1, 30, 1])).to_bytes()
        != trained(name).to_bytes()
    )


def balanced(name, seed=0, **growth):
    task = Imbalanced(awkward_rows(0), 5, default_section("balancer.growth", **growth), seed)
    return load(BALANCERS[name])(task, settings_of("balancer", name))


@pytest.mark.parametrize("name", [name for name in BALANCERS if name not in ("none", "weights")])
def test_balancer_that_makes_rows(name):
    real, synthetic = awkward_rows(0), balanced(name).synthetic
    assert np.bincount(synthetic.targets).tolist() == [0, 0, 0, 360, 398]
    assert synthetic.values.dtype == np.float32 and synthetic.columns == real.columns
    assert set(synthetic.values[:, 4]) <= {111, 222, 333}
    for target in (3, 4):
        of_class, new = (
            real.values[real.targets == target],
            synthetic.values[synthetic.targets == target],
        )
        assert (
            not (new < np.nanmin(of_class, axis=0)).any()
            and not (new > np.nanmax(of_class, axis=0)).any()
        )
    np.testing.assert_array_equal(balanced(name).synthetic.values, synthetic.values)
    assert np.bincount(balanced(name, ratio=2).synthetic.targets).tolist() == [0, 0, 0, 80, 4]
    assert 98 <= len(balanced(name, max_new_rows=100).synthetic) <= 100


def test_weights_fall_with_the_root_of_a_class_size():
    weights = balanced("weights").class_weights
    assert weights[3] / weights[0] == pytest.approx(10**0.5)
    assert weights[awkward_rows(0).targets].mean() == pytest.approx(1)


def test_smote_of_a_large_class_stays_among_near_rows():
    """Rows on a ring: a line to any but a near neighbour would leave it."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 100_000)
    real = Rows.of(np.column_stack([np.cos(angles), np.sin(angles)]), np.arange(100_000) % 8 // 7)
    task = Imbalanced(real, 2, default_section("balancer.growth"), 0)
    synthetic = load(BALANCERS["smote"])(task, settings_of("balancer", "smote")).synthetic.values
    assert len(synthetic) == 75_000 and len(np.unique(synthetic, axis=0)) > 70_000
    assert np.hypot(*synthetic.T).min() > 0.9999
    shares = np.histogram(np.arctan2(*synthetic.T), 10)[0] / len(synthetic)
    np.testing.assert_allclose(shares, 0.1, atol=0.01)


def test_smote_draws_on_the_line_between_neighbours():
    real = awkward_rows(0)
    real = replace(real, values=np.nan_to_num(real.values))
    task = Imbalanced(real, 5, default_section("balancer.growth"), 0)
    synthetic = load(BALANCERS["smote"])(task, settings_of("balancer", "smote")).synthetic
    (start, end), new = real.values[real.targets == 4], synthetic.values[synthetic.targets == 4]
    along = (new[:, [0, 1, 5]] - start[[0, 1, 5]]) / (end - start)[[0, 1, 5]]
    np.testing.assert_allclose(along[:, 1:], along[:, :1].repeat(2, axis=1), atol=1e-4)
    assert len(np.unique(along[:, 0])) > 300
