"""No alert on fast honest traffic, recorded on loopback. It needs tcpdump and the right to capture."""

import http.server
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import scratch, verdict
from floodwatch.detection.window_detector import WindowDetector
from floodwatch.inference.detector_folder import load_detector
from floodwatch.traffic.sources import Captures

HERE = "127.0.0.1"
BULK = bytes(60_000_000)


class Web(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = BULK if self.path == "/bulk" else b"ok" * 200
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        """Answers any question with one address."""
        question, server = self.request
        answer = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\0\0\1"
        server.sendto(
            question[:2] + b"\x81\x80\0\1\0\1\0\0\0\0" + question[12:] + answer, self.client_address
        )


@contextmanager
def serving(kind, handler, port=0):
    with kind((HERE, port), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def fetch(port, path="/bulk", body=None, count=4):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda _: opener.open(f"http://{HERE}:{port}{path}", body).read(), range(count)
            )
        )


def stream(port):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(40_000):
            sender.sendto(bytes(1_316), (HERE, port))


def look_up(port):
    for index in range(8_000):
        name = f"device{index}.{'lab' * (1 + index % 4)}.example".split(".")
        question = b"".join(bytes([len(part)]) + part.encode() for part in name)
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.settimeout(2)
            client.sendto(
                os.urandom(2) + b"\1\0\0\1\0\0\0\0\0\0" + question + b"\0\0\1\0\1", (HERE, port)
            )
            client.recv(512)


web = partial(serving, http.server.ThreadingHTTPServer, Web)
WORKLOADS = {
    "HTTP download": (web, fetch),
    "HTTP upload": (web, partial(fetch, path="/", body=BULK)),
    "short HTTP requests": (web, partial(fetch, path="/", count=3_000)),
    "UDP stream": (
        partial(serving, socketserver.UDPServer, socketserver.BaseRequestHandler),
        stream,
    ),
    "DNS": (partial(serving, socketserver.UDPServer, Names, 53), look_up),
}


def record(name, serve, work):
    path = Path(scratch().name, f"{name}.pcap")
    with serve() as port, path.open("wb") as file:
        command = ["tcpdump", "-i", "lo", "-s", "128", "-B", "65536", "-w", "-", f"port {port}"]
        with subprocess.Popen(command, stdout=file, stderr=subprocess.PIPE) as tcpdump:
            tcpdump.stderr.readline()  # It says that it is listening.
            work(port)
            time.sleep(1.2)
            tcpdump.send_signal(signal.SIGINT)
    return np.concatenate(list(Captures([str(path)]))), port


def main():
    if not shutil.which("tcpdump"):
        print("not measured: tcpdump is not installed")
        return
    alerts = 0
    for name, workload in WORKLOADS.items():
        packets, port = record(name, *workload)
        print(
            f"{name}: {len(packets):,} packets at {len(packets) / np.ptp(packets['time']):,.0f} a second"
        )
        for view, column in (
            ("both ways", None),
            ("to the server", "target_port"),
            ("from it", "source_port"),
        ):
            seen = packets[packets[column] == port] if column else packets
            detector = WindowDetector(load_detector())
            if len(seen):
                alerts += sum(event == "open" for event, _ in detector.update(seen))
            tracker = detector.tracker
            print(f"  {view}: {tracker.flagged} of {tracker.windows} windows flagged")
    verdict("alerts", alerts, at_most=0)
