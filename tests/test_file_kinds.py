"""Files that other programs write: random CSV against Python's reader, zstd and workbooks."""

import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from floodwatch.errors import UserError

TEXTS = [
    "dns",
    "web, plain",
    'a "quoted" word',
    "two\nlines",
    "semi;colon",
    "tab\there",
    'x, "y"',
    "é洪",
    '5" disk',
    "a|b",
    '",',
]


def random_csv(random):
    """The text, and the options with which Python's reader takes it."""
    mark, end = str(random.choice([",", ";", "\t", "|"])), str(random.choice(["\n", "\r\n"]))
    padding = " " * int(random.choice([0, 0, 1, 3]))
    quote_share = random.choice([0, 0.3, 1])

    def cell(text):
        # A quote inside a cell needs no quoting, and some writers give it none.
        must = mark in text or "\n" in text or text.startswith('"')
        if must or random.random() < quote_share:
            return '"' + text.replace('"', '""') + '"'
        return text

    rows = [["count", "note", "rate", "verdict", "kind"]]
    for _ in range(random.integers(50, 400)):
        rate = random.choice([f"{random.normal():.4f}", f"{random.lognormal(8):.3e}", ""])
        note, kind = random.choice(TEXTS, 2)
        rows.append(
            [str(random.integers(-5, 900)), note, rate, random.choice(["ok", "flood, big"]), kind]
        )
    lines = ((mark + padding).join(map(cell, row)) for row in rows)
    text = end.join(lines) + end * int(random.integers(2))
    return text, {"delimiter": mark, "skipinitialspace": True}


@pytest.mark.parametrize("seed", range(60))
def test_ingest_reads_random_files_as_the_csv_module_does(read, tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(
        "floodwatch.tables.reader._BLOCK_BYTES", int(random.choice([300, 2_000, 1 << 22]))
    )
    text, dialect = random_csv(random)
    (tmp_path / "t.csv").write_bytes(text.encode())
    header, *rows = csv.reader(io.StringIO(text, newline=""), **dialect)
    expected = pd.DataFrame(rows, columns=header)
    record, found = read(
        tmp_path / "t.csv", label="verdict", roles={"note": "category", "kind": "category"}
    )
    assert record["rows_dropped"] == {}
    assert found["label"].tolist() == expected["verdict"].tolist()
    for name in ("note", "kind"):
        assert found[name].tolist() == expected[name].tolist()
    for name in ("count", "rate"):
        np.testing.assert_array_equal(
            found[name], [float(cell or "nan") for cell in expected[name]]
        )


def test_every_table_of_a_folder_is_read(read, flows, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    flows[:100].to_csv(folder / "a.csv", index=False)
    for name, codec, rows in (
        ("b.csv.zst", "zstd", flows[100:200]),
        ("c.csv.lz4", "lz4", flows[200:300]),
    ):
        with pa.CompressedOutputStream(str(folder / name), codec) as file:
            file.write(rows.to_csv(index=False).encode())
    with pd.ExcelWriter(folder / "d.xlsx") as workbook:
        flows[300:400].to_excel(workbook, sheet_name="monday", index=False, startrow=2)
        pd.DataFrame().to_excel(workbook, sheet_name="empty")
        flows[400:500].to_excel(workbook, sheet_name="tuesday", index=False)
    flows[500:].to_excel(tmp_path / "e.xlsx", index=False)
    with zipfile.ZipFile(folder / "e.zip", "w") as archive:
        archive.write(tmp_path / "e.xlsx", "e.xlsx")
    pd.DataFrame({"column": list(flows), "meaning": "text"}).to_excel(
        folder / "notes.xlsx", index=False
    )
    (folder / "~$d.xlsx").write_bytes(b"A lock file of Excel's.")
    record, rows = read(folder, label="verdict")
    assert record["files_skipped"] == ["notes.xlsx"]
    expected = flows.rename(columns={"verdict": "label"})
    pd.testing.assert_frame_equal(rows.reset_index(drop=True), expected, check_dtype=False)


@pytest.mark.parametrize(
    "name", ["more.7z", "more.tar.gz", "more.feather", "cut.xlsx", "cut.csv.zst"]
)
def test_a_file_that_cannot_be_read_stops_the_run_by_name(read, flows, tmp_path, name):
    (tmp_path / "in").mkdir()
    flows.to_csv(tmp_path / "in/a.csv", index=False)
    (tmp_path / "in" / name).write_bytes(b"not what its name says" * 9)
    with pytest.raises(UserError, match=name):
        read(tmp_path / "in", label="verdict")
