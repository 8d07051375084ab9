"""The capture decoder, against dpkt and against damage."""

import gzip
import io
import os
import struct

import dpkt
import numpy as np
import pytest

from floodwatch.errors import UserError
from floodwatch.simulation.target_scenes import home_network
from floodwatch.traffic.capture.reader import Capture
from floodwatch.traffic.capture.writer import write_pcap
from floodwatch.traffic.packets import ARP, LATER_FRAGMENT, PACKET, WHOLE, address_of
from floodwatch.traffic.windows import ByLink, ByTarget

FIELDS = [name for name in PACKET.names if name != "attack"]
LINKS = {1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}


def decoded(content):
    return np.concatenate([np.empty(0, PACKET), *Capture(io.BytesIO(content), "x", quiet=True)])


def frames_by_dpkt(content):
    """(link type, time, bytes on the wire, frame). dpkt's own readers know one interface only."""
    if content[:4] != b"\n\r\r\n":
        reader = dpkt.pcap.Reader(io.BytesIO(content))
        order, at = "<" if content[3] == 0xA1 else ">", 24
        for time, frame in reader:
            size = struct.unpack_from(f"{order}I", content, at + 12)[0]
            yield reader.datalink(), float(time), size, frame
            at += 16 + len(frame)
        return
    at = 0
    while at < len(content):
        if content[at : at + 4] == b"\n\r\r\n":
            little, interfaces = content[at + 8] == 0x4D, []
        kind, length = struct.unpack_from("<II" if little else ">II", content, at)
        block, at = content[at : at + length], at + length
        if kind == 1:
            parsed = getattr(dpkt.pcapng, "InterfaceDescriptionBlock" + "LE" * little)(block)
            digits = [option.data[0] for option in parsed.opts if option.code == 9] or [6]
            interfaces.append((parsed.linktype, 10 ** digits[0]))
        elif kind == 6:
            parsed = getattr(dpkt.pcapng, "EnhancedPacketBlock" + "LE" * little)(block)
            link, ticks = interfaces[parsed.iface_id]
            yield (
                link,
                (parsed.ts_high << 32 | parsed.ts_low) / ticks,
                parsed.pkt_len,
                parsed.pkt_data,
            )


def network_layer(link, frame):
    if link in LINKS:
        outer = LINKS[link](frame)
        layer = outer.data
        if labels := getattr(outer, "mpls_labels", None):  # dpkt misreads IP with options there.
            tags = getattr(outer, "vlan_tags", [])
            return network_layer(101, frame[14 + 4 * len([*tags, *labels]) :])
        return layer.data.data if isinstance(layer, dpkt.pppoe.PPPoE) else layer
    frame = frame[4:] if link in (0, 108) else frame
    return {4: dpkt.ip.IP, 6: dpkt.ip6.IP6}.get(frame[0] >> 4, bytes)(frame)


def test_every_sample_agrees_with_dpkt(real_data):
    compared = 0
    for path in sorted(real_data.glob("pcap/*/*")):
        content = path.read_bytes()
        frames = frames_by_dpkt(gzip.decompress(content) if path.suffix == ".gz" else content)
        layers = [(t, size, network_layer(k, f)) for k, t, size, f in frames]
        known = [x for x in layers if isinstance(x[2], dpkt.ip.IP | dpkt.ip6.IP6 | dpkt.arp.ARP)]
        packets = decoded(content)
        assert len(packets) == len(known), path.name
        for packet, (time, size, ip) in zip(packets.view(np.recarray), known, strict=True):
            assert abs(packet.time - time) < max(1e-6, time * 1e-15) and packet["size"] == size, (
                path.name
            )
            assert (packet.network == ARP) == isinstance(ip, dpkt.arp.ARP), path.name
            if packet.network != ARP:
                check_ip(packet, ip, path.name)
        compared += len(known)
    assert compared > 90_000


def check_ip(packet, ip, name):
    assert address_of(packet.source_high, packet.source, packet.network).packed == ip.src, name
    assert address_of(packet.target_high, packet.target, packet.network).packed == ip.dst, name
    if isinstance(ip, dpkt.ip.IP):
        ttl, offset, more = ip.ttl, ip.offset, ip.mf
    else:
        piece = ip.extension_hdrs.get(44)
        ttl, offset, more = ip.hlim, piece.frag_off if piece else 0, piece and piece.m_flag
    assert (packet.ttl, packet.protocol) == (ttl, ip.p), name
    assert (packet.fragment == LATER_FRAGMENT) == bool(offset), name
    assert (packet.fragment == WHOLE) == (not offset and not more), name
    if not offset and isinstance(ip.data, dpkt.tcp.TCP | dpkt.udp.UDP):
        assert (packet.source_port, packet.target_port) == (ip.data.sport, ip.data.dport), name
        assert packet["flags"] == getattr(ip.data, "flags", 0) & 255, name
    elif offset:
        assert packet.source_port == packet.header == 0, name


@pytest.fixture(scope="module")
def simulated():
    packets, file = list(home_network(3, "fragment_flood", 300, 0)), io.BytesIO()
    write_pcap(file, packets)
    return np.concatenate(packets), file.getvalue()


def test_a_written_capture_reads_back(simulated):
    packets, content = simulated
    read = decoded(content)
    np.testing.assert_allclose(read["time"], packets["time"], atol=1e-6, rtol=0)
    for name in ("size", "source", "target", "protocol", "ttl", "fragment"):
        np.testing.assert_array_equal(*(x[name][x["network"] != ARP] for x in (read, packets)))
    np.testing.assert_array_equal(decoded(gzip.compress(content))[FIELDS], read[FIELDS])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_off_capture_gives_its_whole_packets(simulated, pack, caplog):
    whole = decoded(simulated[1])
    packets = np.concatenate(list(Capture(io.BytesIO(pack(simulated[1])[:-30]), "cut.pcap")))
    assert len(whole) - 20 < len(packets) < len(whole)
    np.testing.assert_array_equal(packets[FIELDS], whole[: len(packets)][FIELDS])
    assert "cut.pcap is cut off" in caplog.text


def test_packets_do_not_depend_on_where_reads_end(real_data, monkeypatch):
    for name in ("dhcp_big_endian.pcapng", "pcapng-example.pcapng", "sll2.pcap"):
        content = (real_data / "pcap/formats" / name).read_bytes()
        whole = decoded(content)
        with monkeypatch.context() as patch:
            patch.setattr("floodwatch.traffic.capture.reader._READ_BYTES", 37)
            np.testing.assert_array_equal(decoded(content)[FIELDS], whole[FIELDS])


def test_damage_gives_packets_or_a_message(real_data):
    """Compiled code checks its bounds, so a stray read would be an IndexError."""
    seeds = [path.read_bytes()[:6_000] for path in sorted(real_data.glob("pcap/*/*"))]
    random, refused, read = np.random.default_rng(0), 0, 0
    extractors = ByLink(), ByTarget()
    for _ in range(int(os.environ.get("FLOODWATCH_FUZZ_ROUNDS", 3_000))):
        octets = np.frombuffer(seeds[random.integers(len(seeds))], np.uint8).copy()
        at = random.integers(min(len(octets), random.choice([100, 400, 6_000])), size=40)
        at = at[: random.choice([1, 3, 10, 40])]
        octets[at] = random.choice([0, 255, 128, random.integers(256)], len(at))
        try:
            packets = decoded(octets[: random.integers(1, 2 * len(octets))].tobytes())
        except UserError:
            refused += 1
            continue
        read += len(packets)
        assert np.isfinite(packets["time"]).all()
        for extractor in extractors:
            assert not np.isinf(extractor.add(packets).features).any()
    assert refused > 100 and read > 10_000
