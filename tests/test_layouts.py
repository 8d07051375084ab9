"""Each published layout, from small files written here and from real ones."""

import numpy as np
import pandas as pd
import pytest

from floodwatch.errors import UserError
from floodwatch.tables.layout import Role
from floodwatch.tables.layouts import LAYOUTS

LABELS = {
    "ciciot2023": ({"label": "DDoS-SYN_Flood"}, "DDoS-SYN_Flood"),
    "ciciot2023_later": ({"Label": "BENIGN"}, "BenignTraffic"),
    "bot_iot": ({"attack": 1, "category": "DDoS", "subcategory": "UDP"}, "DDoS-UDP"),
    "ton_iot": ({"label": 1, "type": "mitm"}, "mitm"),
    "unsw_nb15": ({"attack_cat": "Worms", "label": 1}, "Worms"),
    "unsw_nb15_raw": ({"attack_cat": "", "Label": 0}, "Normal"),
    "cic_ids2017": ({"Label": "Web Attack – XSS"}, "Web Attack XSS"),
}
CELLS = {Role.CATEGORY: "tcp", Role.ADDRESS: "10.0.0.1", Role.PORT: "0x0050", Role.CLOCK: 1.5e9 + 1}


def table_of(name, form=0, rows=5):
    layout = LAYOUTS[name]
    numbers = np.arange(rows) + 0.5
    cells = {column: CELLS.get(layout.columns[column], numbers) for column in layout.forms[form]}
    return pd.DataFrame(cells | LABELS[name][0])


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, at) for name, layout in LAYOUTS.items() for at in range(len(layout.forms))],
)
def test_every_form_is_recognised_and_typed(read, tmp_path, name, form):
    # In Windows-1252, CIC-IDS2017's dash is the stray byte of the published files.
    table_of(name, form).to_csv(tmp_path / "t.csv", index=False, encoding="cp1252")
    record, rows = read(tmp_path / "t.csv")
    assert record["layout"] == name
    assert record["classes"] == {LABELS[name][1]: 5}
    expected = {Role.FEATURE: 0.5, Role.PORT: 80, Role.CLOCK: 1.5e9 + 1} | {
        role: CELLS[role] for role in (Role.CATEGORY, Role.ADDRESS)
    }
    for column in LAYOUTS[name].forms[form]:
        role = LAYOUTS[name].columns[column]
        if role in expected and not (role == Role.CLOCK and LAYOUTS[name].office_clock):
            assert rows[column].iloc[0] == expected[role], column


@pytest.mark.parametrize("name", ["bot_iot", "unsw_nb15_raw"])
@pytest.mark.parametrize("index", [False, True])
def test_files_with_no_header(read, tmp_path, name, index):
    table_of(name).to_csv(tmp_path / "t.csv", index=index, header=False)
    record, rows = read(tmp_path / "t.csv")
    assert (record["layout"], record["rows_kept"]) == (name, 5)
    assert rows["dur"].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5]


def test_columns_may_be_lost_and_gained(read, tmp_path):
    table = table_of("ton_iot").drop(columns=["ts", "duration", "proto"]).assign(Verdict="x")
    table.to_csv(tmp_path / "t.csv")
    record, rows = read(tmp_path / "t.csv")
    left_out = {column["name"] for column in record["columns"] if column["leak"]}
    assert record["layout"] == "ton_iot"
    assert left_out == {"Verdict", "Unnamed: 0"}
    assert "Verdict" not in rows


def test_a_column_that_only_some_files_have_is_left_out(read, tmp_path):
    (tmp_path / "in").mkdir()
    for form in (0, 1):
        table_of("cic_ids2017", form).to_csv(tmp_path / f"in/{form}.csv", index=False)
    record, rows = read(tmp_path / "in")
    assert record["rows_kept"] == 10
    assert "Protocol" not in rows and "Flow Duration" in rows


def test_the_office_clock_has_afternoons(read, tmp_path):
    times = [
        "3/7/2017 9:05",
        "3/7/2017 12:59",
        "3/7/2017 1:00",
        "04/07/2017 08:55:58",
        "4/7/2017 5:02",
    ]
    table_of("cic_ids2017").assign(Timestamp=times).to_csv(tmp_path / "t.csv", index=False)
    moments = pd.to_datetime(read(tmp_path / "t.csv")[1]["Timestamp"], unit="s")
    assert moments.is_monotonic_increasing
    assert moments.iloc[2] == pd.Timestamp("2017-07-03 13:00")


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("ddos-syn_flood/part.csv", "DDoS-SYN_Flood"),
        ("Benign_Final/BenignTraffic2.pcap.csv", "BenignTraffic"),
        ("flat/DoS-UDP_Flood12.pcap.csv.gz", "DoS-UDP_Flood"),
    ],
)
def test_per_attack_files_are_labelled_by_their_path(read, tmp_path, path, label):
    (tmp_path / path).parent.mkdir()
    table_of("ciciot2023_later").drop(columns="Label").to_csv(tmp_path / path, index=False)
    assert read(tmp_path / path)[0]["classes"] == {label: 5}


def test_the_editions_are_never_pooled_or_guessed(read, tmp_path):
    (tmp_path / "in").mkdir()
    first, later = table_of("ciciot2023"), table_of("ciciot2023_later")
    first.to_csv(tmp_path / "in/a.csv", index=False)
    later.to_csv(tmp_path / "in/b.csv", index=False)
    with pytest.raises(UserError, match="never pooled"):
        read(tmp_path / "in")
    first[[*first.columns.intersection(later.columns), "label"]].to_csv(
        tmp_path / "t.csv", index=False
    )
    with pytest.raises(UserError, match=r"data\.layout="):
        read(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv", layout="ciciot2023")[0]["layout"] == "ciciot2023"


def test_numbers_in_a_column_of_class_names_are_not_taken_for_the_attack_flag(read, tmp_path):
    table_of("ton_iot").assign(type=[0, 1, 2, 3, 4]).to_csv(tmp_path / "t.csv", index=False)
    assert set(read(tmp_path / "t.csv", label="type")[0]["classes"]) == set("01234")


# From the notes that come with the files. BoT-IoT's are by category.
REAL = {
    "bot_iot/BoT_IoT_1000.csv.gz": (
        "bot_iot",
        10118,
        {"DDoS": 3000, "DoS": 3000, "Reconnaissance": 2000, "Theft": 1118, "Normal": 1000},
    ),
    "bot_iot/DDoSdata.csv": ("bot_iot", 96, {"DDoS-TCP": 55, "DDoS-HTTP": 37, "DDoS-UDP": 4}),
    "bot_iot/Data_exfiltration.csv": ("bot_iot", 142, {"Theft": 118, "Normal": 24}),
    "bot_iot/10best_14rows.csv": ("bot_iot", 14, {"DDoS": 8, "DoS": 5, "Reconnaissance": 1}),
    "cic_ids2017/ml79_all_days_sample.csv.gz": (
        "cic_ids2017",
        12001,
        {"BENIGN": 9637, "DoS Hulk": 985, "PortScan": 688, "DDoS": 518, "DoS GoldenEye": 51}
        | {"FTP-Patator": 35, "SSH-Patator": 27, "DoS Slowhttptest": 25, "DoS slowloris": 22}
        | {"Bot": 6, "Web Attack Brute Force": 6, "Web Attack XSS": 1},
    ),
    "cic_ids2017/ml79_thursday_webattacks.csv.gz": (
        "cic_ids2017",
        10180,
        {"BENIGN": 8000, "Web Attack Brute Force": 1507, "Web Attack XSS": 652}
        | {"Web Attack Sql Injection": 21},
    ),
    "cic_ids2017/labelling85_friday_head.csv": ("cic_ids2017", 299, {"BENIGN": 299}),
    "cic_ids2017/labelling85_friday_ddos.csv": ("cic_ids2017", 1000, {"DDoS": 1000}),
    "ciciot2023/edition2023_28features.csv.gz": ("ciciot2023", 31778, {}),
    "ciciot2023/edition2023_46features_head5.csv": ("ciciot2023", 5, {}),
    "ciciot2023/edition2024_merged.csv": ("ciciot2023_later", 3254, {"BenignTraffic": 883}),
    "ciciot2023/edition2024_per_attack": (
        "ciciot2023_later",
        92250,
        {"Backdoor_Malware": 3218, "BrowserHijacking": 5859, "CommandInjection": 5409}
        | {"DDoS-ACK_Fragmentation": 9482, "DDoS-UDP_Fragmentation": 15532, "XSS": 3846}
        | {"DictionaryBruteForce": 13064, "Mirai-greip_flood": 11991, "Mirai-udpplain": 15090}
        | {"Recon-PingSweep": 2262, "SqlInjection": 5245, "Uploading_Attack": 1252},
    ),
    "ton_iot/ToN_IoT_2000.csv.gz": (
        "ton_iot",
        18103,
        dict.fromkeys(["normal", "dos", "ddos", "injection", "xss", "ransomware", "backdoor"], 2000)
        | {"scanning": 1857, "password": 1194, "mitm": 1052},
    ),
    "ton_iot/train_test_network.parquet": (
        "ton_iot",
        211043,
        dict.fromkeys(["backdoor", "ddos", "dos", "injection", "password", "ransomware"], 20000)
        | {"scanning": 20000, "xss": 20000, "normal": 50000, "mitm": 1043},
    ),
    "unsw_nb15/UNSW_NB15_training-set.csv.gz": (
        "unsw_nb15",
        82332,
        {"Normal": 37000, "Generic": 18871, "Exploits": 11132, "Fuzzers": 6062, "DoS": 4089}
        | {"Reconnaissance": 3496, "Analysis": 677, "Backdoor": 583, "Shellcode": 378, "Worms": 44},
    ),
    "unsw_nb15/raw49_noheader.csv": (
        "unsw_nb15_raw",
        3400,
        {
            "Normal": 3283,
            "Exploits": 70,
            "Reconnaissance": 27,
            "DoS": 8,
            "Generic": 7,
            "Shellcode": 5,
        },
    ),
}


@pytest.mark.parametrize("path", REAL)
def test_real_files_give_their_published_counts(read, real_data, path):
    layout, rows, classes = REAL[path]
    record, _ = read(real_data / path)
    assert (record["layout"], record["rows_read"], record["rows_kept"]) == (layout, rows, rows)
    assert classes.items() <= (record["categories"] | record["classes"]).items()


def test_real_values_agree_with_pandas(read, real_data):
    path = real_data / "cic_ids2017/ml79_thursday_webattacks.csv.gz"
    expected = pd.read_csv(path).rename(columns=str.strip)
    rows = read(path)[1].drop(columns="label")
    expected = expected[rows.columns].replace(np.inf, np.nan).astype("float32")
    assert expected.isna().any().any()
    np.testing.assert_array_equal(rows, expected)


def test_numbers_that_a_spreadsheet_broke_are_refused(read, real_data):
    with pytest.raises(
        UserError, match=r"line 1, column Dload: '1\.307\.668\.672' is not a number"
    ):
        read(real_data / "unsw_nb15/raw49_noheader_semicolon.csv")
