import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from floodwatch.commands import main
from floodwatch.engine.leases import Lease


@pytest.fixture
def clean(study, monkeypatch):
    def run(*options, status=0):
        with monkeypatch.context() as patch:
            patch.chdir(study.folder)
            done = CliRunner().invoke(main, ["clean", *options])
        assert done.exit_code == status, done.output
        return done.output

    return run


def files_of(study):
    return {path for path in (study.folder / "data").rglob("*") if path.is_file()}


def versions_of(study):
    return len(list((study.folder / "data/03_primary/tables.json").iterdir()))


def test_old_versions_go_and_every_finished_trial_stays(study, quick, flows, clean):
    flows[:200].to_csv("unused.csv", index=False)
    study.run(f"{quick},data.path=unused.csv", "preprocess")
    before = study.run(f"{quick},task=binary").results
    study.run(quick)
    draft = Path(study.store.root, "drafts", "0" * 32)
    draft.mkdir()
    (draft / "record.json").write_text("{")
    files = files_of(study)
    assert "Would remove" in clean("--dry-run") and files_of(study) == files
    clean("--keep", "2")
    assert versions_of(study) == 2
    assert "3 trials stay that no kept report shows" in clean()
    assert versions_of(study) == 1 and not draft.exists()
    assert (
        len(study.store.artifacts_in("parts")) == 1 and len(study.store.artifacts_in("tables")) == 2
    )
    assert study.newly_built(f"{quick},task=binary") == {}
    assert study.results.equals(before)


def test_other_trials_go_only_when_asked_and_the_report_needs_none_of_them(
    study, quick, flows, clean
):
    study.run(quick)
    flows[:500].to_csv("flows.csv", index=False)
    before = study.run(quick, "export").results
    clean("--other-trials")
    assert [
        len(study.store.artifacts_in(collection))
        for collection in ("parts", "tables", "trials/tree")
    ] == [
        1,
        1,
        3,
    ]
    stored = study.stored()
    study.run(quick, "report", from_nodes=["report.write_report"])
    assert study.results.equals(before)
    assert study.run(quick, "export").stored() == stored


def test_a_search_and_the_scores_with_leaks_outlive_a_clean(study, quick, clean):
    quick += ",search.space.model.tree.max_depth=1+4"
    before = study.run(f"{quick},features.keep_leaks=true").run(quick).results
    stored = study.store.artifacts_in("trials/tree")
    clean("--other-trials")
    assert study.store.artifacts_in("trials/tree") == stored and len(stored) == 12
    assert study.run(quick, "report").results.equals(before)


def test_the_report_of_a_run_that_began_first_and_ended_last_is_kept(study, quick, clean):
    study.run(quick)
    for version in list((study.folder / "data").glob("0*/*.json/*")):
        version.rename(version.with_name("2999-01-01T00.00.00.000Z"))
    shown = set(study.run(f"{quick},task=binary").results["trial"])
    clean("--other-trials")
    assert shown <= study.stored()


def test_files_that_are_not_the_stores_own_stay(study, quick, clean):
    study.run(quick)
    foreign = [Path(study.store.root, name) for name in ("flows.csv", "mine/a/record.json")]
    for path in foreign:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    clean("--other-trials")
    assert all(path.exists() for path in foreign)


def test_a_study_at_work_is_not_cleaned(study, quick, clean):
    study.run(quick).run(quick)
    lease = Lease(study.store, "running").take(after=[])
    assert "A run is at work" in clean(status=2) and versions_of(study) == 2
    lease.release()
    clean()
    assert versions_of(study) == 1


@pytest.mark.parametrize("stored", ["store/trials/tree/*/record.json", "06_models/tree.json/*/*"])
def test_a_newer_format_is_refused_and_nothing_is_removed(study, quick, clean, stored):
    study.run(quick).run(quick)
    path = max((study.folder / "data").glob(stored))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    files = files_of(study)
    assert "Upgrade floodwatch" in clean(status=2) and files_of(study) == files
