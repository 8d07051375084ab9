"""Start-up, and every command that reads or writes captures, on a small one and a large one."""

import tempfile
from pathlib import Path

from benchmarks.common import verdict
from benchmarks.processes import measured, program

CAPTURES = {"small": ("--seconds=10", "--rate=1000"), "large": ("--seconds=300", "--rate=40000")}


def main():
    with tempfile.TemporaryDirectory() as name:

        def floodwatch(*arguments):
            return measured(program("floodwatch"), *arguments, folder=name)

        verdict(
            "seconds for --help", min(floodwatch("--help").seconds for _ in range(3)), at_most=0.3
        )
        print(f"init: {floodwatch('init', 'study')}")
        lines = (f"{40 + load / 2},{load}" for load in range(100))
        Path(name, "meter.csv").write_text("\n".join(["watts,cpu_percent", *lines]))
        print(f"calibrate: {floodwatch('calibrate', '--readings=meter.csv')}")
        for size in ("small", *CAPTURES):  # The first round may compile.
            commands = {
                "simulate": (
                    "simulate",
                    "--attack=udp_amplification",
                    *CAPTURES[size],
                    "-o",
                    "c.pcap",
                ),
                "detect": ("detect", "c.pcap"),
                "baseline": ("baseline", "c.pcap", "-o", "ours"),
                "features by link": ("features", "c.pcap", "-o", "c.csv"),
                "features by target": ("features", "c.pcap", "--by=target", "-o", "c.csv"),
            }
            runs = {label: floodwatch(*arguments) for label, arguments in commands.items()}
            print(f"\n{runs['simulate'].output.strip()}")
            print(*(f"{label}: {run}" for label, run in runs.items()), sep="\n")
