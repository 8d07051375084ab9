"""Which machine this is. Costs from different machines are never ranked together."""

import hashlib
import platform
import socket
from functools import cache

import psutil


@cache
def machine_name() -> str:
    """A stable ID of this host, which does not reveal its name in a published report."""
    host = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:6]
    memory = round(psutil.virtual_memory().total / 2**30)
    return f"{platform.system()}-{platform.machine()}-{psutil.cpu_count()}c-{memory}GB-{host}"
