"""Files as people save them give the clean file's rows, or an error that names the cause."""

import csv
import gzip
import zipfile

import fsspec
import numpy as np
import pandas as pd
import pytest
from test_layouts import table_of

from floodwatch.errors import UserError
from floodwatch.tables import limits


def as_csv(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def with_line(text, position, line):
    lines = text.splitlines()
    return "\n".join([*lines[:position], line, *lines[position:], ""])


def grouped(table, form):
    return table.assign(size=[form(f"{size:,}") for size in table["size"]])


SAVED = {
    "byte-order mark": lambda t: "\ufeff" + as_csv(t),
    "CRLF": lambda t: as_csv(t, lineterminator="\r\n"),
    "CR": lambda t: as_csv(t, lineterminator="\r"),
    "doubled line ends": lambda t: as_csv(t, lineterminator="\r\r\n"),
    "no last line end": lambda t: as_csv(t).rstrip(),
    "tabs": lambda t: as_csv(t, sep="\t"),
    "semicolons and decimal commas": lambda t: as_csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: as_csv(t, decimal=","),
    "one column left with points": lambda t: as_csv(
        t.astype({"jitter": str}), sep=";", decimal=","
    ),
    "thousands commas": lambda t: as_csv(grouped(t, str)),
    "thousands points": lambda t: as_csv(
        grouped(t, lambda s: s.replace(",", ".")), sep=";", decimal=","
    ),
    "all quoted": lambda t: as_csv(t, quoting=csv.QUOTE_ALL),
    "spaces before quotes": lambda t: as_csv(t, quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "padded": lambda t: as_csv(t).replace(",", " , "),
    "labels in several cases": lambda t: as_csv(t).replace("flood", "FLOOD ", 20),
    "pandas index": lambda t: as_csv(t, index=True),
    "R row names": lambda t: as_csv(t, index=True, index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "title rows": lambda t: "Flows by verdict,,,,\nlabel:,verdict,,,\n\n" + as_csv(t),
    "separator line": lambda t: "sep=;\n" + as_csv(t, sep=";"),
    "empty rows": lambda t: with_line(with_line(as_csv(t), 9, ",,,,"), 30, "  ") + "\n\n",
    "repeated header": lambda t: with_line(as_csv(t), 300, ",".join(t.columns)),
    "trailing separator": lambda t: as_csv(t).replace("\n", ",\n"),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("block_bytes", [1 << 22, 4096])
def test_saved_again_it_reads_the_same(read, flows, tmp_path, monkeypatch, way, block_bytes):
    monkeypatch.setattr("floodwatch.tables.reader._BLOCK_BYTES", block_bytes)
    (tmp_path / "t.csv").write_bytes(SAVED[way](flows).encode())
    record, rows = read(tmp_path / "t.csv", label="Verdict")
    assert (record["rows_read"], record["rows_dropped"]) == (600, {})
    expected = flows.rename(columns={"verdict": "label"})
    rows = rows.drop(columns="Unnamed: 0", errors="ignore")  # Row numbers are kept for the audit.
    pd.testing.assert_frame_equal(rows.reset_index(drop=True), expected, check_dtype=False)


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "T.CSV.GZ", "t.csv.bz2", "t.csv.xz", "t.zip", "t.parquet"]
)
def test_containers(read, flows, tmp_path, name):
    path = tmp_path / "files [copy 2]" / name
    path.parent.mkdir()
    if name == "t.zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("in/a.csv", as_csv(flows[:100]))
            archive.writestr("in/b.csv", as_csv(flows[100:].rename(columns=str.upper)))
            archive.writestr("__MACOSX/in/._a.csv", b"\0\5")
    else:
        (flows.to_parquet if "parquet" in name else flows.to_csv)(path, index=False)
    for given in (path, path.parent):
        assert read(given, label="verdict")[1]["rate"].tolist() == flows["rate"].tolist()


def test_any_fsspec_path(read, flows):
    fsspec.filesystem("memory").pipe("/flows/a.csv", as_csv(flows).encode())
    assert read("memory://flows/*.csv", label="verdict")[0]["rows_kept"] == 600


def test_infinite_and_empty_cells_are_missing_values(read, tmp_path):
    cells = ["Infinity", "-inf", "", "-", "NaN", "1e39", "2.5"]
    table_of("ciciot2023", rows=7).assign(Rate=cells).to_csv(tmp_path / "t.csv", index=False)
    record, rows = read(tmp_path / "t.csv")
    np.testing.assert_array_equal(rows["Rate"], [np.nan] * 6 + [2.5])
    assert record["missing_cells"] == {"Rate": 6}


@pytest.mark.parametrize("lost", [2, 7, 15, 16, 40])
def test_a_cut_off_last_line_is_dropped_and_counted(read, tmp_path, lost):
    (tmp_path / "t.csv").write_text(as_csv(table_of("ciciot2023"))[:-lost])
    record, _ = read(tmp_path / "t.csv", max_bad_share=0)
    assert (record["rows_read"], record["rows_kept"]) == (5, 4)
    assert record["rows_dropped"] == {"cut-off last line": 1}


def test_a_line_cut_inside_an_own_label_makes_no_class(read, flows, tmp_path):
    (tmp_path / "t.csv").write_text(as_csv(flows)[:-3])
    record, _ = read(tmp_path / "t.csv", label="verdict")
    assert set(record["classes"]) == {"normal", "flood", "scan"}
    assert record["rows_dropped"] == {"cut-off last line": 1}


@pytest.mark.parametrize(("lost", "kept"), [(1, 5), (5, 4), (7, 4)])
def test_a_per_attack_line_cut_inside_its_last_number(read, tmp_path, lost, kept):
    table = table_of("ciciot2023_later").drop(columns="Label").assign(Std=12.5, Variance=156.25)
    (tmp_path / "XSS.pcap.csv").write_text(as_csv(table)[:-lost])
    assert read(tmp_path / "XSS.pcap.csv")[0]["rows_kept"] == kept


@pytest.mark.parametrize("block_bytes", [1 << 22, 4096])
def test_bad_rows_are_counted_and_kept_with_their_lines(
    read, flows, tmp_path, monkeypatch, block_bytes
):
    monkeypatch.setattr("floodwatch.tables.reader._BLOCK_BYTES", block_bytes)
    text = as_csv(flows)
    bad = {10: '1,2,3,"two\nlines",scan', 200: "1,2,3", 300: "1,oops,3,tcp,scan", 500: "1,2,3,tcp,"}
    for position, line in sorted(bad.items(), reverse=True):
        text = with_line(text, position, line)
    (tmp_path / "t.csv").write_text(text)
    record, rows = read(tmp_path / "t.csv", label="verdict")
    assert record["rows_dropped"] == {"wrong number of cells": 1, "not a number": 1, "no label": 1}
    assert (record["rows_read"], len(rows)) == (604, 601)
    lines = text.splitlines()
    assert [(lines[line - 1], saved) for _, line, *_, saved in record["rejects"]] == [
        (bad[position], bad[position]) for position in (200, 300, 500)
    ]
    assert lines[rows.index[-1] - 1] == lines[-1]
    with pytest.raises(UserError, match=r"line 203: wrong number of cells.*data\.max_bad_share"):
        read(tmp_path / "t.csv", label="verdict", max_bad_share=0.001)


@pytest.mark.parametrize("line", ['1,2,3,"tcp,scan', '1,2,3,tcp,"scan'])
def test_an_open_quote_does_not_swallow_rows_silently(read, flows, tmp_path, line):
    (tmp_path / "t.csv").write_text(with_line(as_csv(flows), 100, line))
    with pytest.raises(UserError, match="line 101"):
        read(tmp_path / "t.csv", label="verdict")


def test_an_unclear_decimal_mark_must_be_named(read, tmp_path):
    (tmp_path / "t.csv").write_text("size;y\n1,250;a\n3,500;b\n")
    with pytest.raises(UserError, match=r"data\.decimal"):
        read(tmp_path / "t.csv", label="y")
    assert read(tmp_path / "t.csv", label="y", decimal="comma")[1]["size"].tolist() == [1.25, 3.5]
    assert read(tmp_path / "t.csv", label="y", decimal="point")[1]["size"].tolist() == [1250, 3500]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, flows, tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes(as_csv(flows).replace("flood", "déni").encode(encoding))
    with pytest.raises(UserError, match=r"data\.encoding"):
        read(tmp_path / "t.csv", label="verdict")
    assert "déni" in read(tmp_path / "t.csv", label="verdict", encoding=encoding)[0]["classes"]


def test_roles_are_inferred_from_all_rows_and_can_be_declared(read, flows, tmp_path, monkeypatch):
    monkeypatch.setattr("floodwatch.tables.reader._BLOCK_BYTES", 4096)
    count = np.arange(600)
    flows.assign(
        peer=[f"10.0.0.{number % 200}" for number in count],
        dst_port=80,
        seen=1.7e12 + count * 37,
        day=pd.date_range("2024-01-01", periods=600).strftime("%d %B %Y"),
        token=[f"x{number:x}z" for number in count],
        method=[""] * 595 + ["GET"] * 5,
        ct_dst_sport_ltm=count % 7,
    ).to_csv(tmp_path / "t.csv", index=False)
    record, _ = read(tmp_path / "t.csv", label="verdict", roles={"JITTER": "identifier"})
    assert {column["name"]: column["role"] for column in record["columns"]} == {
        **{"rate": "feature", "size": "feature", "jitter": "identifier", "proto": "category"},
        **{"verdict": "label", "peer": "address", "dst_port": "port", "seen": "clock"},
        **{
            "day": "clock",
            "token": "identifier",
            "method": "category",
            "ct_dst_sport_ltm": "feature",
        },
    }


def test_damaged_numbers_are_not_taken_for_text(read, flows, tmp_path):
    flows.assign(rate=[f"({rate})" for rate in flows["rate"]]).to_csv(
        tmp_path / "t.csv", index=False
    )
    with pytest.raises(UserError, match="line 2, column rate"):
        read(tmp_path / "t.csv", label="verdict")


def test_a_damaged_archive_is_named(read, flows, tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(as_csv(flows).encode())[:-500])
    with pytest.raises(UserError, match=r"t\.csv\.gz cannot be read"):
        read(tmp_path / "t.csv.gz", label="verdict")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y" + ",x" * limits.MAX_COLUMNS + "\n", "2,001 columns"),
        (
            "x,y\n" + "1,a\n" * 400_000 + "1" * (limits.MAX_LINE_BYTES + 1) + ",a\n2,b\n",
            "a line of over",
        ),
        ("x,y\n" + "".join(f"1,c{index}\n" for index in range(limits.MAX_CLASSES + 1)), "over 500"),
    ],
    ids=["columns", "line", "classes"],
)
def test_limits(read, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "t.csv", label="y")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.parquet"])
def test_a_file_that_unpacks_too_far_is_refused(read, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 100_000)
    table = pd.DataFrame({"x": np.ones(1_000_000, int), "y": "a"})
    if name == "t.parquet":
        table.to_parquet(tmp_path / name)
    else:
        packing = {"method": "zip", "archive_name": "t.csv"} if name == "t.zip" else "gzip"
        table.to_csv(tmp_path / name, index=False, compression=packing)
    with pytest.raises(UserError, match="unpacks to over"):
        read(tmp_path / name, label="y")


def test_bad_lines_far_into_a_file_keep_their_numbers(read, flows, tmp_path):
    lines = pd.concat([flows] * 20).to_csv(index=False).splitlines()
    lines[7_000] = "1,2"
    lines[9_000] = lines[9_000].replace("tcp", "udp").replace("udp", '"u\ndp"')
    lines[11_000] += ",extra"
    (tmp_path / "long.csv").write_text("\n".join(lines) + "\n")
    record, rows = read(tmp_path / "long.csv", label="verdict")
    assert [line for _, line, *_ in record["rejects"]] == [7_001, 11_002]
    assert (len(rows), rows.index[-1]) == (11_998, 12_002)
