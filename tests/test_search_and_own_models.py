import shutil
import sys
from pathlib import Path

import pytest
import yaml

from floodwatch.config.defaults import default_parameters, merge
from floodwatch.config.search import changes_to_try
from floodwatch.config.validation import validate_settings
from floodwatch.engine.store import Artifact
from floodwatch.errors import UserError
from floodwatch.inference.model import Model
from floodwatch.kedro_ext.hooks import TrialsFailedError
from floodwatch.ml.models.own import own_entry


def configure(study, **parameters):
    (study.folder / "conf/base/parameters.yml").write_text(yaml.safe_dump(parameters))


def tried(space, **search):
    settings = validate_settings(merge(default_parameters(), {"search": {"space": space} | search}))
    return changes_to_try(settings, ["model.dnn"])


def test_lists_are_crossed_and_ranges_are_drawn():
    lists = {"batch": "64+128", "layers": [[8], [8, 8], []]}
    assert len(tried({"model": {"dnn": lists, "cnn": {"batch": [1, 2]}}})) == 6
    mixed = tried(
        {"model": {"dnn": lists | {"rate": {"low": 1e-4, "high": 1e-2, "log": True}}}}, draws=5
    )
    rates = sorted(changes["model.dnn.rate"] for changes in mixed)
    assert len(rates) == 30 and 1e-4 <= rates[0] < rates[10] < 2e-3 < rates[-1] <= 1e-2
    assert len(tried({"model": {"dnn": lists}}, method="random", draws=3)) <= 3
    assert tried({}) == [{}]


def test_each_fold_reports_the_variant_that_its_tuning_rows_chose(study, quick):
    search = f"{quick},balancers=smote,search.space.model.tree.max_depth=1+3+30"
    search += ",search.space.balancer.smote.neighbours=1+5"
    built = study.newly_built(search)
    assert (built["trials/tree"], built["balances"], built["timings"]) == (18, 6, 3)
    stored = [trial.record for trial in study.store.artifacts_in("trials/tree")]
    best = [
        max(
            trial["tuning"]["summary"]["macro_f1"]
            for trial in stored
            if trial["about"]["fold"] == fold
        )
        for fold in range(3)
    ]
    shown = [Artifact(study.store, name).record for name in study.results["trial"]]
    assert [trial["tuning"]["summary"]["macro_f1"] for trial in shown] == best
    assert "max_depth=30" in study.output("report.html").read_text("utf-8")
    assert study.newly_built(search) == {}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("search.space.model.tree.depth=1+2", "Did you mean 'max_depth'"),
        ("search.space.model.tree.max_depth=0+2", "greater than or equal to 1"),
        ("search.space.split.folds=2+3", "is not a setting of a model"),
        ("models=dnn", "--pipeline=deep"),
        ("model.mine.path=nowhere.Model,models=mine", "cannot be imported"),
        ("model.mine.path=pathlib.Path,models=mine", "no scikit-learn estimator"),
    ],
)
def test_mistakes_are_refused_before_any_data_loads(study, quick, mistake, message):
    with pytest.raises(UserError, match=message):
        study.run(f"{quick},{mistake}")
    assert not study.stored()


def test_own_models_get_the_same_folds_and_report(study, quick):
    source = study.folder / "mine.py"
    shutil.copy(Path(__file__).with_name("own_models.py"), source)
    models = {
        "forest": {
            "path": "sklearn.ensemble.ExtraTreesClassifier",
            "arguments": {"n_estimators": 5},
        },
        "centroids": {"path": "mine.LabelsOnly"},
        "tiny": {"path": "mine.Tiny", "arguments": {"hidden": 8}, "epochs": 5, "rate": 0.03},
    }
    configure(study, model=models)
    quick += ",models=tree+forest+centroids+tiny"
    results = study.run(quick).results
    assert (results.groupby("model")["macro_f1"].mean() > 0.75).sum() == 4
    assert (results.groupby("fold")["test_rows"].nunique() == 1).all()
    assert results[["fit_joules", "rows_per_second"]].notna().all().all()
    with pytest.raises(UserError, match="would run code"):
        Model.from_bytes(study.store.artifacts_in("trials/tiny")[0].read("model.safetensors"))
    source.write_text(source.read_text().replace("Tanh", "ReLU"))
    del sys.modules["mine"]
    own_entry.cache_clear()
    assert study.newly_built(quick) == {"trials/centroids": 3, "trials/tiny": 3, "timings": 6}


def test_a_diverged_or_exhausted_network_fails_alone(study, quick):
    hungry = {"path": "own_models.OutOfMemory", "arguments": {"hidden": 2}}
    configure(study, model={"hungry": hungry, "logistic": {"epochs": 2}, "dnn": {"rate": 1e30}})
    with pytest.raises(TrialsFailedError) as failure:
        study.run(f"{quick},split.method=holdout,models=dnn+hungry+logistic", "deep")
    assert "dnn: DivergedError: the loss became NaN" in failure.value.message
    assert "hungry: OutOfMemoryError: CUDA out of memory" in failure.value.message
    assert study.results["status"].tolist() == ["failed", "failed", "finished"]
    page = study.output("report.html").read_text("utf-8")
    assert "out of memory" in page and "Loss by epoch" in page and "Operations a row" in page
