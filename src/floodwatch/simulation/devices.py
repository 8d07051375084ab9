"""Honest devices. Each takes a span of time and a rough packet rate, and gives its packets."""

from collections.abc import Callable

import numpy as np

from floodwatch.simulation.wire import Host, Span, connections, fragmented, join, packets
from floodwatch.traffic.packets import ACK, ARP, ECHO_REQUEST, ICMP, PSH, TCP, UDP


def sensor(span: Span, rate: float) -> np.ndarray:
    """Small MQTT or TLS messages on a standing connection, each one acknowledged."""
    device, broker = span.local_host(), span.remote_hosts()
    ports, times = (span.ports(), span.pick(1883, 8883, 443)), span.arrivals(rate / 2)
    payload = span.random.integers(10, span.pick(40, 120, 400), len(times))
    return join(
        packets(times, device, broker, TCP, ports=ports, payload=payload, flags=PSH | ACK),
        packets(
            times + span.between(1e-3, 5e-2), broker, device, TCP, ports=ports[::-1], flags=ACK
        ),
    )


def camera(span: Span, rate: float) -> np.ndarray:
    """Video frames as trains of UDP packets; some cameras leave the splitting to IP."""
    device, viewer = span.local_host(), span.pick(span.local_host, span.remote_hosts)()
    ports, length = (span.ports(), span.ports()), span.pick(2, 4, 8, 16)
    if span.random.random() < 0.15:
        times = span.arrivals(rate / length)
        frames = span.random.integers(700 * length, 2100 * length, len(times))
        return fragmented(packets(times, device, viewer, UDP, ports=ports, payload=frames))
    times = span.bursts(rate, length, span.between(2e-5, 1e-3))
    payload = np.full(len(times), span.pick(1024, 1200, 1316, 1400))
    payload[length - 1 :: length] = span.random.integers(40, 1000, len(times) // length)
    return packets(times, device, viewer, UDP, ports=ports, payload=payload)


def download(span: Span, rate: float) -> np.ndarray:
    """A firmware image or a video: full TCP segments, and an ACK for every few."""
    device, server = span.local_host(), span.remote_hosts()
    ports, every = (span.pick(80, 443, 443), span.ports()), span.pick(2, 2, 4, 8)
    times = span.bursts(rate * every / (every + 1), 10, span.between(1e-5, 3e-4))
    flags = np.where(span.random.random(len(times)) < span.pick(0.05, 0.1, 0.5), PSH | ACK, ACK)
    payload = 1480 - server.tcp_header
    return join(
        packets(times, server, device, TCP, ports=ports, payload=payload, flags=flags),
        packets(times[::every] + 1e-4, device, server, TCP, ports=ports[::-1], flags=ACK),
    )


def hub(span: Span, rate: float) -> np.ndarray:
    """Calls to a web interface, each on a new connection."""
    client, server = span.local_host(), span.pick(span.local_host, span.remote_hosts)()
    sizes = int(span.between(100, 700)), int(span.between(150, 6000))
    return connections(span, span.arrivals(rate / 9), client, server, span.pick(80, 443), sizes)


def speaker(span: Span, rate: float) -> np.ndarray:
    """A voice call: small UDP packets of one size, both ways."""
    device, peer = span.local_host(), span.remote_hosts()
    ports, payload = (span.ports(), span.ports()), span.pick(60, 92, 172)
    return join(
        packets(span.arrivals(rate / 2), device, peer, UDP, ports=ports, payload=payload),
        packets(span.arrivals(rate / 2), peer, device, UDP, ports=ports[::-1], payload=payload),
    )


def housekeeping(span: Span, rate: float) -> np.ndarray:
    """DNS, pings, DHCP and ARP, which every network has."""
    device, router = span.local_host(), Host(0xC0A80101, 64)
    asked, pinged = span.arrivals(rate * 0.25), span.arrivals(rate * 0.08)
    ports = (span.ports(len(asked)), 53)
    question = span.random.integers(25, 60, len(asked))
    neighbours = packets(span.arrivals(rate * 0.3), Host(device.address, 0), router, 0)
    neighbours["network"] = ARP
    return join(
        packets(asked, device, router, UDP, ports=ports, payload=question),
        packets(asked + 0.004, router, device, UDP, ports=ports[::-1], payload=question * 3),
        packets(pinged, device, router, ICMP, payload=56, flags=ECHO_REQUEST),
        packets(pinged + 0.001, router, device, ICMP, payload=56),
        packets(span.arrivals(rate * 0.02), device, router, UDP, ports=(68, 67), payload=300),
        neighbours,
    )


# Each kind of device, with the packets a second that it ranges over.
DEVICES: tuple[tuple[Callable[[Span, float], np.ndarray], float, float], ...] = (
    (sensor, 2, 100),
    (camera, 50, 2_000),
    (download, 100, 20_000),
    (hub, 5, 300),
    (speaker, 50, 200),
)
