"""Rerun every benchmark behind docs/performance.md."""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.commands import scratch


def commands(data: Path, work: Path) -> list[list[object]]:
    herlev = [data / "herlev", "--group-pattern", r"^(\d+)-"]
    sets = herlev, [data / "cric.csv"], [data / "lung.csv"]
    return [
        ["extraction", data / "lung"],
        ["extraction", data / "fields", "--large", 300],
        ["feed", data / "lung"],
        ["slides", *sorted(data.glob("slides/*.svs"))[:1]],
        ["runtimes"],
        ["grid", *herlev],
        ["methods", *herlev],
        ["repeating", *herlev],
        ["own_code"],
        ["extraction_speedups", data],
        ["store"],
        ["history"],
        ["patients"],
        ["presets", data, "--seeds", 3, "--transfer"],
        ["attention"],
        ["bags", "scores", data],
        ["bags", "memory"],
        ["explaining", data / "lung"],
        ["growth", data / "cric.csv"],
        *([name, *source] for name in ("accuracy", "precision") for source in sets),
        ["copies", data],
        ["scores"],
        ["neural", "herlev"],
        ["pretraining", *herlev],
        ["filters", data],
        ["segmentation", data],
        ["recipes", data, "--work", work],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the public sets")
    data = parser.parse_args().data
    with scratch() as work:
        for name, *arguments in commands(data, work):
            print(f"\n== {name}", *arguments, flush=True)
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)], check=True)


main()
