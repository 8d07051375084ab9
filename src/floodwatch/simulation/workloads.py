"""Honest work that keeps one host busy, and that a limit on rates would take for a flood.

Each takes a span whose focus is that host, and a rough packet rate.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from floodwatch.simulation.wire import Host, Span, fragmented, join, packets
from floodwatch.traffic.packets import (
    ACK,
    ECHO_REQUEST,
    ESP,
    FIN,
    GRE,
    ICMP,
    PSH,
    RST,
    SYN,
    TCP,
    UDP,
)


class Peers:
    """The other ends of the focus's work: on the same machine, on its network, or far away."""

    def __init__(self, span: Span, most: float) -> None:
        count, place = (
            int(span.between(1, most + 1)),
            span.pick("same", "near", "near", "far", "far"),
        )
        self.span, self.focus = span, span.victim()
        far = span.remote_hosts(count)
        near = (self.focus.address & ~255) + span.random.integers(2, 250, count)
        self.addresses = {
            "same": np.full(count, self.focus.address),
            "near": near,
            "far": far.address,
        }[place]
        self.ttls = far.ttl if place == "far" else np.full(count, self.focus.ttl)
        self.delay = span.between(5e-3, 0.1) if place == "far" else span.between(1e-5, 2e-3)
        self.header = self.focus.tcp_header

    def choose(self, count: int) -> np.ndarray:
        skew = self.span.pick(1, 1, 3)
        return (self.span.random.random(count) ** skew * len(self.addresses)).astype(int)

    def send(
        self,
        inbound: bool,
        times: np.ndarray,
        who: Any,
        protocol: int,
        ports: tuple[Any, Any],
        **fields: Any,
    ) -> np.ndarray:
        """`ports` are the peer's and the focus's, whichever way the packets go."""
        header = (
            max(self.header, 32)
            if np.any(fields.get("flags", 0) & SYN) and protocol == TCP
            else self.header
        )
        peer, focus = (
            Host(self.addresses[who], self.ttls[who], header),
            Host(self.focus.address, self.focus.ttl, header),
        )
        if inbound:
            return packets(times, peer, focus, protocol, ports=ports, **fields)
        return packets(times, focus, peer, protocol, ports=ports[::-1], **fields)


def _sizes(span: Span, count: int, least: float, most: float) -> np.ndarray:
    """All alike, or scattered a little or widely about a typical size."""
    typical = span.between(least, most)
    return (
        (typical * span.random.lognormal(0, span.pick(0, 0.05, 0.2, 0.7), count))
        .clip(1, 1_448)
        .astype(int)
    )


def _ends(span: Span, count: int, *services: int) -> tuple[bool, Any, Any]:
    """Whether the focus is the server; and for each of several flows, the peer's port and its own."""
    serves, clients = span.pick(True, False), span.ports(count)
    service = np.full(count, span.pick(*services, span.ports()))
    return (serves, clients, service) if serves else (serves, service, clients)


def transfers(span: Span, rate: float) -> np.ndarray:
    """Downloads, uploads and video over TCP, on one connection or many."""
    peers, flows = Peers(span, 30), int(span.between(1, 60))
    _, theirs, ours = _ends(span, flows, 80, 443, 22, 445, 554, 8080, 5201)
    train, every, inbound = span.pick(1, 4, 10, 40), span.pick(1, 2, 2, 8), span.pick(True, False)
    times = span.bursts(rate, train, span.between(1e-6, 1 / rate))
    flow = np.repeat(span.random.integers(flows, size=len(times) // train), train)
    who = peers.choose(flows)[flow]
    pushed = np.where(span.random.random(len(times)) < span.pick(0.02, 0.2, 1), PSH | ACK, ACK)
    payload = span.pick(1_448, 1_448, 1_200, 536, _sizes(span, len(times), 200, 1_448))
    acked = slice(None, None, every)
    return join(
        peers.send(
            inbound, times, who, TCP, (theirs[flow], ours[flow]), payload=payload, flags=pushed
        ),
        peers.send(
            not inbound,
            times[acked] + peers.delay,
            who[acked],
            TCP,
            (theirs[flow][acked], ours[flow][acked]),
            flags=ACK,
        ),
    )


def sessions(span: Span, rate: float) -> np.ndarray:
    """Many connections that open, exchange a few messages or many, and close: web or MQTT."""
    peers, turns = Peers(span, 3_000), span.pick(0, 1, 1, 1, 2, 4, 12, 40)
    starts = span.arrivals(max(rate / (4 + 2 * turns), 1 / span.seconds))
    if span.random.random() < 0.25:  # All connect at once, as after an outage.
        starts = starts[:60] * span.between(1e-3, 0.3)
        turns = int(np.clip(rate * span.seconds / 2 / max(len(starts), 1), 1, 60))
    serves, theirs, ours = _ends(span, len(starts), 80, 443, 1883, 8883, 8080, 6379)
    # A server has many clients, but a client calls few servers.
    who, segments = (
        peers.choose(len(starts)) % (3_000 if serves else 20),
        span.pick(0, 1, 1, 1, 2, 6),
    )
    exchange = [(True, PSH | ACK, 8, 700), *[(False, PSH | ACK, 4, 1_448)] * segments]
    exchange += [(not segments, ACK, 0, 0)] * span.pick(0, 1, 1)
    closer = span.pick(True, False)
    closing = span.pick(
        *[[(closer, FIN | ACK), (not closer, FIN | ACK), (closer, ACK)]] * 3, [(closer, RST | ACK)]
    )
    opening = [(True, SYN, 0, 0), (False, SYN | ACK, 0, 0), (True, ACK, 0, 0)]
    sizes: dict[Any, Any] = {
        step: _sizes(span, len(starts), *step[2:]) for step in exchange if step[3]
    }
    # Round trips are short beside the span, or its first packets would all be SYNs.
    delay = min(peers.delay, 20 / rate)
    pause, times, parts = (
        span.pick(delay, span.seconds / max(turns, 1) / len(exchange) / 2),
        starts,
        [],
    )
    for position, step in enumerate(
        [*opening, *exchange * turns, *((*end, 0, 0) for end in closing)]
    ):
        times = times + (delay if position < 4 else pause) * span.random.uniform(
            0.5, 1.5, len(starts)
        )
        parts.append(
            peers.send(
                step[0] == serves,
                times,
                who,
                TCP,
                (theirs, ours),
                payload=sizes.get(step, 0),
                flags=step[1],
            )
        )
    return join(*parts)


def standing_connections(span: Span, rate: float) -> np.ndarray:
    """Small messages on connections that were open before the capture began."""
    peers, flows = Peers(span, 200), int(span.between(1, 150))
    _, theirs, ours = _ends(span, flows, 1883, 8883, 443, 502, 5432)
    times = span.arrivals(rate)
    flow = span.pick(span.random.integers(flows, size=len(times)), np.arange(len(times)) % flows)
    where = peers.choose(flows)[flow], TCP, (theirs[flow], ours[flow])
    inbound, reply = span.pick(True, False), span.pick(0, 0, 4, 60)
    return join(
        peers.send(
            inbound, times, *where, payload=_sizes(span, len(times), 4, 600), flags=PSH | ACK
        ),
        peers.send(
            not inbound, times + peers.delay, *where, payload=reply, flags=ACK | PSH * bool(reply)
        ),
    )


def streams(span: Span, rate: float) -> np.ndarray:
    """Cameras, calls, QUIC and VPN tunnels: a few long flows of UDP, ESP or GRE."""
    peers, flows = Peers(span, 24), span.pick(1, 1, 1, 2, 4, int(span.between(2, 32)))
    protocol = span.pick(*[UDP] * 8, ESP, GRE)
    flows = flows if protocol == UDP else min(flows, 3)
    _, theirs, ours = _ends(
        span, flows, 443, 5004, 51820, 5201, 514, *([1194, 4500, 3478] if flows < 4 else [])
    )
    theirs, ours = span.pick((theirs, ours), (theirs, ours), (span.ports(flows), span.ports(flows)))
    train = span.pick(1, 1, 4, 16)
    large = (
        protocol == UDP and flows < 5 and span.random.random() < 0.2
    )  # Some leave the splitting to IP.
    times = span.bursts(rate / (4 if large else 1), train, span.between(1e-6, 1 / rate))
    flow = np.repeat(span.random.integers(flows, size=len(times) // train), train)
    payload = (
        span.random.integers(1_500, span.pick(3_000, 9_000), len(times))
        if large
        else _sizes(span, len(times), 20, 2_500)
    )
    inbound, back = (
        span.pick(True, True, False),
        span.random.random(len(times)) < span.pick(0, 0, 0.02, 0.4, 1),
    )
    who, ports = (
        peers.choose(flows)[flow],
        (theirs[flow] * (protocol == UDP), ours[flow] * (protocol == UDP)),
    )
    answers = peers.send(
        not inbound,
        times + peers.delay,
        who,
        protocol,
        ports,
        payload=_sizes(span, len(times), 20, 200),
    )
    return join(
        fragmented(peers.send(inbound, times, who, protocol, ports, payload=payload)), answers[back]
    )


def lookups(span: Span, rate: float) -> np.ndarray:
    """DNS, NTP and CoAP: small questions, each on a new port or a kept one, and their answers."""
    peers, times = Peers(span, 3_000), span.arrivals(rate)
    serves, theirs, ours = _ends(span, len(times), 53, 53, 53, 53, 123, 5683, 5353, 8053)
    who = peers.choose(len(times))
    service = int((ours if serves else theirs).max(initial=0))
    if not serves and service != 53:  # Only a resolver asks many servers.
        who = who % 4
    if span.random.random() < 0.3:
        theirs, ours = (ports[who % max(len(times), 1)] for ports in (theirs, ours))
    question = (
        np.full(len(times), 48)
        if service == 123
        else _sizes(span, len(times), 24, 60).clip(17, 110)
    )
    answer = (
        question
        if service == 123
        else (question + _sizes(span, len(times), 12, 200)).clip(max=1_232)
    )
    return join(
        peers.send(serves, times, who, UDP, (theirs, ours), payload=question),
        peers.send(
            not serves,
            times + min(peers.delay, 20 / rate),
            who,
            UDP,
            (theirs, ours),
            payload=answer,
        ),
    )


def monitoring(span: Span, rate: float) -> np.ndarray:
    """The focus pings its hosts, or a few of them ping it at a modest rate."""
    peers, asks = Peers(span, 200), span.pick(True, False)
    times = span.arrivals(min(rate, 300 if asks else 60))
    who = peers.choose(len(times)) % (200 if asks else 5)
    return join(
        peers.send(not asks, times, who, ICMP, (0, 0), payload=56, flags=ECHO_REQUEST),
        peers.send(asks, times + peers.delay, who, ICMP, (0, 0), payload=56),
    )


WORKLOADS: tuple[Callable[[Span, float], np.ndarray], ...] = (
    *(transfers, transfers, sessions, sessions, sessions, standing_connections),
    *(streams, streams, lookups, lookups, lookups, monitoring),
)
