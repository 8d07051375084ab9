import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from floodwatch.inference.categories import category_code
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.rows import Rows


def signed_log():
    return preprocessing.FunctionTransformer(lambda x: np.sign(x) * np.log1p(np.abs(x)))


PEERS = {
    "none": [],
    "log": [signed_log()],
    "minmax": [preprocessing.MinMaxScaler()],
    "signed_minmax": [preprocessing.MinMaxScaler((-1, 1))],
    "standard": [preprocessing.StandardScaler()],
    "log_minmax": [signed_log(), preprocessing.MinMaxScaler()],
    "log_standard": [signed_log(), preprocessing.StandardScaler()],
}


@pytest.fixture
def values():
    random = np.random.default_rng(0)
    values = (random.standard_t(3, (900, 5)) @ random.normal(size=(5, 5)) * 50).astype(np.float32)
    values[random.random(values.shape) < 0.05] = np.nan
    return values


@pytest.mark.parametrize("scaler", PEERS)
def test_scalers_agree_with_scikit_learn(values, scaler):
    encoder = fit_encoder(Rows.of(values[:600], np.zeros(600)), scaler, 16)
    peer = make_pipeline(SimpleImputer(strategy="median"), *PEERS[scaler]).fit(values[:600])
    np.testing.assert_allclose(
        encoder.transform(values[600:]), peer.transform(values[600:]), atol=2e-5
    )


def test_quantile_scaling_agrees_with_scikit_learn(values):
    values = np.random.default_rng(0).lognormal(size=(900, 5)).astype(np.float32)
    encoder = fit_encoder(Rows.of(values[:600], np.zeros(600)), "quantile", 16)
    ranks = preprocessing.QuantileTransformer(n_quantiles=128).fit(values[:600])
    expected = preprocessing.StandardScaler().fit(ranks.transform(values[:600]))
    np.testing.assert_allclose(
        encoder.transform(values[600:]),
        expected.transform(ranks.transform(values[600:])),
        atol=0.06,
    )


def test_pca_agrees_with_scikit_learn(values):
    encoder = fit_encoder(Rows.of(values, np.zeros(900)), "standard", 16, pca=0.9)
    peer = make_pipeline(SimpleImputer(strategy="median"), *PEERS["standard"], PCA(0.9))
    np.testing.assert_allclose(encoder.transform(values), peer.fit_transform(values), atol=2e-3)
    assert encoder.width < 5


def test_categories_are_bounded_and_a_new_one_raises_no_flag():
    def column(names):
        return np.array([[category_code(name)] for name in names], np.float32)

    seen = column(["tcp"] * 5 + ["udp"] * 3 + [f"rare{index}" for index in range(40)])
    encoder = fit_encoder(Rows(seen, np.zeros(48), ("proto",), np.array([True])), "standard", 2)
    flags = encoder.transform(
        np.vstack([column(["UDP", "tcp", "rare1", "new"]), [[np.nan]]]).astype("f4")
    )
    assert flags.tolist() == [[0, 1], [1, 0], [0, 0], [0, 0], [0, 0]]
