"""Real servers on loopback: SeaweedFS as an S3 store, and a Dask scheduler with its workers."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

LOOPBACK = "127.0.0.1"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return outcome


def kill_family(process):
    with suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        for member in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                member.kill()
    process.wait()


@contextmanager
def running(command, log, **options):
    with log.open("a") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
        try:
            yield process
        finally:
            kill_family(process)


@contextmanager
def s3_server(folder, key, secret):
    """Gives the endpoint. It lets in no other keys."""
    admin = {"name": "tests", "credentials": [{"accessKey": key, "secretKey": secret}]}
    identities = [admin | {"actions": ["Admin", "Read", "List", "Write"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "master.raftHashicorp": "true",
        "volume.max": 200,
        "volume.minFreeSpace": 0,
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    with running(command, folder / "log", cwd=folder):
        wait_for(lambda: _listens(ports["s3.port"]))
        yield f"http://{LOOPBACK}:{ports['s3.port']}"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def dask_cluster(folder, workers):
    """Gives the scheduler's address and the workers' processes. No worker that dies comes back."""
    from distributed import Client

    (port,) = free_ports(1)
    address, log = f"tcp://{LOOPBACK}:{port}", folder / "dask.log"
    local = ["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"]
    dask = [sys.executable, "-m", "dask"]
    options = {"cwd": folder, "env": os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}}
    with ExitStack() as stack:
        stack.enter_context(running([*dask, "scheduler", "--port", port, *local], log, **options))
        worker = [
            *dask,
            "worker",
            address,
            "--nthreads",
            1,
            "--no-nanny",
            "--memory-limit",
            0,
            *local,
        ]
        processes = [stack.enter_context(running(worker, log, **options)) for _ in range(workers)]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes
