import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from floodwatch.simulation.catalogue import dataset_classes
from floodwatch.simulation.link_scenes import simulate_scene, simulate_windows
from floodwatch.tables.window_merge import merge_windows
from floodwatch.traffic import packets as wire
from floodwatch.traffic.columns import LINK_COLUMNS
from floodwatch.traffic.link_features import link_windows

ATTACKS = {named.label: attack for named, attack in dataset_classes()}


def scene(attack):
    return simulate_scene(np.random.default_rng(3), ATTACKS.get(attack))


def by_the_specification(packets, size):
    """The later edition's table of columns, restated in pandas."""
    p = pd.DataFrame(packets).astype({"header": int, "ttl": int, "size": int})
    tcp, udp = ((p.protocol == number) & (p.header > 0) for number in (6, 17))

    def port(number):
        return (p.source_port == number) | (p.target_port == number)

    bits = {"fin": 1, "syn": 2, "rst": 4, "psh": 8, "ack": 16, "ece": 64, "cwr": 128}
    services = {"HTTP": 80, "HTTPS": 443, "Telnet": 23, "SMTP": 25, "SSH": 22, "IRC": 21}
    is_ip = p.network == wire.IPV4
    means = pd.DataFrame(
        {"Header_Length": p.header, "Time_To_Live": p.ttl, "IAT": p.time.diff().fillna(0)}
        | {f"{name}_flag_number": tcp & (p["flags"] & bit > 0) for name, bit in bits.items()}
        | {name: tcp & port(number) for name, number in services.items()}
        | {"DNS": udp & port(53), "DHCP": udp & port(67) & port(68), "TCP": tcp, "UDP": udp}
        | {
            "ARP": ~is_ip,
            "IPv": is_ip,
            "LLC": is_ip,
            "ICMP": p.protocol == 1,
            "IGMP": p.protocol == 2,
        }
        | {"AVG": p["size"], "Tot size": p["size"]}
    ).groupby(p.index // size)
    rows, windows = means.mean(), p.groupby(p.index // size)
    sizes = windows["size"]
    return rows.assign(
        **{
            f"{name}_count": means.sum()[f"{name}_flag_number"]
            for name in ("ack", "syn", "fin", "rst")
        },
        **{"Protocol Type": windows.protocol.agg(lambda x: x.mode().min()), "Tot sum": sizes.sum()},
        Rate=(sizes.size() / (windows.time.max() - windows.time.min())).replace(np.inf, np.nan),
        Min=sizes.min(),
        Max=sizes.max(),
        Std=sizes.std(),
        Variance=sizes.var(),
        Number=sizes.size(),
    )[list(LINK_COLUMNS)]


@pytest.mark.parametrize("attack", [None, *ATTACKS])
def test_windows_follow_the_specification(attack):
    packets = scene(attack)[:401]  # The last window holds one packet.
    expected = by_the_specification(packets, 10).astype(float)
    np.testing.assert_allclose(link_windows(packets, 10), expected, rtol=1e-7, atol=1e-9)


def merged_in_batches(table):
    """Of seven rows, so that every window spans two of them."""
    return pa.concat_tables(merge_windows(map(pa.table, table.to_batches(7))))


def as_table(rows, lines=None):
    columns = dict(zip(LINK_COLUMNS, rows.T.astype(np.float32), strict=True))
    return pa.table(columns | {"__line__": np.arange(len(rows)) if lines is None else lines})


@pytest.mark.parametrize("attack", [None, *ATTACKS])
def test_ten_short_windows_merge_into_one_long_one(attack):
    packets = scene(attack)
    merged = merged_in_batches(as_table(link_windows(packets, 10))).to_pandas()
    direct = as_table(link_windows(packets[: len(packets) // 100 * 100], 100)).to_pandas()
    assert len(direct) >= 4
    names = [name for name in LINK_COLUMNS if name != "Protocol Type"]
    np.testing.assert_allclose(merged[names], direct[names], rtol=1e-4, atol=1e-7)


def test_a_merge_never_crosses_the_end_of_a_piece_or_a_dropped_row():
    packets = scene(None)
    rows = np.vstack([link_windows(packets[:153], 10), link_windows(packets[:250], 10)])
    assert merged_in_batches(as_table(rows))["__line__"].to_pylist() == [0, 16, 26]
    lines = np.arange(41) + (np.arange(41) >= 20)
    assert merged_in_batches(as_table(rows, lines))["__line__"].to_pylist() == [0, 21, 31]


def test_the_simulation_is_seeded_and_has_three_rare_classes():
    (rows, labels), (again, _) = simulate_windows(600, 1), simulate_windows(600, 1)
    np.testing.assert_array_equal(rows, again)
    assert (rows != simulate_windows(600, 2)[0]).any()
    counts = pd.Series(labels).value_counts()
    assert sum(name.startswith("DDoS") for name in counts.index) == 12
    assert (counts < 0.1 * counts.max()).sum() == 3
    assert (rows[:, LINK_COLUMNS.index("Number")] == 100).all()
