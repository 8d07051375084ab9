"""Studies whose inputs and data lie on a real S3 server."""

import logging
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import fsspec
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from servers import dask_cluster, s3_server, wait_for
from test_storage import Note

from floodwatch.commands import main
from floodwatch.engine.store import Store
from floodwatch.errors import UserError
from floodwatch.files.filesystems import options_for
from floodwatch.study.pruning import Inventory
from floodwatch.tables.files import dataset_name

pytestmark = pytest.mark.slow

KEY, SECRET = "key-of-the-tests", "secret-of-the-tests"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (`weed`) is not on the PATH")
    with s3_server(tmp_path_factory.mktemp("s3"), KEY, SECRET) as endpoint:
        yield {"key": KEY, "secret": SECRET, "endpoint_url": endpoint}


@pytest.fixture
def s3(keys):
    return fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False, **keys)


@pytest.fixture
def bucket(s3):
    name = uuid4().hex

    def is_ready():
        with suppress(OSError):
            s3.mkdirs(name, exist_ok=True)
            return s3.pipe_file(f"{name}/ready", b"1")

    wait_for(is_ready)
    return name


@pytest.fixture
def remote(study, keys, bucket, s3, flows):
    """A study on S3, and the parameters that read two files from there."""
    configure(study, bucket, keys)
    flows[:300].to_csv("a.csv.gz", index=False)
    flows[300:].to_parquet("b.parquet", index=False)
    for name in ("a.csv.gz", "b.parquet"):
        s3.put_file(name, f"{bucket}/in/{name}")
    return f"data.path=s3://{bucket}/in,data.label=verdict,models=tree,selectors=all"


def configure(study, bucket, keys):
    local = study.folder / "conf/local"
    (local / "globals.yml").write_text(f"root: s3://{bucket}/study")
    (local / "credentials.yml").write_text(yaml.safe_dump({"stores": {"s3://": keys}}))


def results_in(s3, bucket):
    with s3.open(f"{bucket}/study/08_reporting/results.csv") as file:
        return pd.read_csv(file)


def test_a_study_on_s3_gives_the_local_scores_and_keeps_its_keys_secret(
    study, remote, s3, bucket, tmp_path, capfd, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG, "kedro")
    study.run(remote, "export", env="demo")
    assert not (study.folder / "data").exists()
    before = set(s3.find(f"{bucket}/study/store"))
    study.run(remote, "export", env="demo")
    assert set(s3.find(f"{bucket}/study/store")) == before

    s3.get(f"{bucket}/in", "in", recursive=True)
    local = type(study)(tmp_path / "local").run(f"{remote},data.path=in", "export", env="demo")
    assert results_in(s3, bucket)["macro_f1"].tolist() == local.results["macro_f1"].tolist()

    written = s3.cat(s3.find(f"{bucket}/study"))
    assert f"{bucket}/study/09_detector/detector.json" in written
    printed = "".join(capfd.readouterr()) + caplog.text
    assert f"s3://{bucket}/study/08_reporting/report.html" in printed
    for content in (printed.encode(), *written.values()):
        assert KEY.encode() not in content and SECRET.encode() not in content

    monkeypatch.chdir(study.folder)
    study.run(f"{remote},model.tree.max_depth=2")
    assert "Removed" in CliRunner().invoke(main, ["clean", "--other-trials"]).output
    assert len(s3.glob(f"{bucket}/study/store/trials/tree/*/record.json")) == 3
    study.run(f"{remote},model.tree.max_depth=2", "report")
    assert len(results_in(s3, bucket)) == 3


def test_an_object_that_is_replaced_is_read_again(study, remote, s3, bucket, flows):
    study.run(remote, "ingest")
    s3.pipe_file(f"{bucket}/in/b.parquet", flows[300:400].to_parquet(index=False))
    study.run(remote, "ingest")
    assert b'"rows_kept": 400' in s3.cat_file(f"{bucket}/study/08_reporting/ingest.json")


def test_captures_on_s3_give_the_rows_of_local_ones(study, remote, s3, bucket, tmp_path):
    Path("benign").mkdir()
    CliRunner().invoke(main, ["simulate", "--attack=none", "-o", "benign/home.pcap"])
    s3.put_file("benign/home.pcap", f"{bucket}/benign/home.pcap")
    study.run(f"data.path=s3://{bucket}/benign", "ingest")
    local = type(study)(tmp_path / "local").run("data.path=benign", "ingest")
    (part,) = local.store.artifacts_in("parts")
    assert s3.exists(f"{bucket}/study/store/{part.name}/record.json")


def test_workers_read_their_rows_from_s3(study, remote, s3, bucket, tmp_path):
    with dask_cluster(tmp_path, workers=1) as (address, _):
        study.run(f"{remote},cluster={address}")
    assert set(results_in(s3, bucket)["status"]) == {"finished"}
    assert SECRET not in (tmp_path / "dask.log").read_text()


def test_wrong_keys_get_a_short_error_that_does_not_quote_them(study, remote, keys, bucket):
    configure(study, bucket, keys | {"secret": "a-wrong-secret"})
    for params in (remote, "models=tree"):
        with pytest.raises(UserError, match=r"conf/local/credentials\.yml") as refusal:
            study.run(params)
        assert "a-wrong-secret" not in str(refusal.value)
    (study.folder / "conf/local/credentials.yml").write_text("stores: {s3://: {secret: [hush}}")
    with pytest.raises(UserError, match="cannot be read") as refusal:
        study.run(remote)
    assert "hush" not in str(refusal.value)


def test_an_upload_that_stops_short_is_not_finished_work(keys, bucket, monkeypatch):
    store = Store(f"s3://{bucket}/store", {"s3://": keys})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("floodwatch.engine.store.write_whole", lambda *_: 1 / 0)
        store.ensure(Note("a"))
    assert store.artifacts_in("notes") == []
    assert store.ensure(Note("a")).read("note.txt") == b"a"
    assert len(Inventory.of(store).strays) == 1


def test_two_uploads_of_one_step_are_never_mixed(keys, bucket):
    together = threading.Barrier(2)

    def upload(text):
        def build(folder):
            for name in "abcdef":
                (folder / name).write_text(text)
            together.wait()
            return {"text": text}

        Store(f"s3://{bucket}/store", {"s3://": keys}).locate(Note("")).create(build)

    threads = [threading.Thread(target=upload, args=(text,)) for text in "xy"]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    (artifact,) = Store(f"s3://{bucket}/store", {"s3://": keys}).artifacts_in("notes")
    assert {artifact.read(name).decode() for name in "abcdef"} == {artifact.record["text"]}


def test_keys_go_only_to_the_address_that_they_are_for():
    credentials = {"s3://": {"n": 1}, "s3://flows": {"n": 2}, "https://a.example/": {"n": 3}}
    urls = ("s3://flows/a", "s3://flows", "s3://flows2/a", "https://a.example.org/a", "data")
    assert [options_for(url, credentials).get("n") for url in urls] == [2, 2, 1, None, None]


def test_a_secret_in_a_url_reaches_no_name_or_message():
    url = "https://user:hush@127.0.0.1/flows.csv.gz?token=hush"
    assert dataset_name(url) == "flows"
    assert UserError(f"{url} is gone").message == "https://127.0.0.1/flows.csv.gz is gone"


def test_a_misspelt_bucket_is_not_made(study, remote, keys, bucket, s3):
    configure(study, f"{bucket}x", keys)
    made = []
    with pytest.MonkeyPatch.context() as patch, suppress(UserError):
        # SeaweedFS itself makes a bucket at its first upload, so the request is what counts.
        patch.setattr("s3fs.S3FileSystem._mkdir", lambda _, path, **__: made.append(path))
        study.run(remote, "ingest")
    assert made == []


def test_a_refusal_is_not_taken_for_work_that_is_not_built(keys, bucket):
    Store(f"s3://{bucket}/store", {"s3://": keys}).ensure(Note("a"))
    refused = Store(f"s3://{bucket}/store", {"s3://": keys | {"secret": "wrong"}})
    with pytest.raises(PermissionError):
        refused.locate(Note("a")).exists()
