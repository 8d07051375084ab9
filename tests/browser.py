"""Open a page in headless Chromium, which can reach only this machine."""

import os
import shutil
import subprocess

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--enable-logging=stderr",
    "--window-size=1440,900",
    "--dump-dom",
]


def open_page(address, profile, *flags):
    """`stdout` is the page as drawn, and `stderr` has its console."""
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    command = [chromium, *FLAGS, *flags, f"--user-data-dir={profile}"]
    command.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    return subprocess.run(
        [*command, address], capture_output=True, encoding="utf-8", timeout=180, check=True
    )
