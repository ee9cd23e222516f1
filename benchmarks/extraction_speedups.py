"""What each hand-written speed-up of extraction buys: the whole command, with the library's in its place.

python -m benchmarks.extraction_speedups DATA_FOLDER [--images 400] [--only winograd]
"""

import argparse
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import Timing, median_seconds, scratch, timed
from benchmarks.extraction import enlarged
from benchmarks.usual_script import BACKBONES

ONEDNN = "from fusebank.extractors.backbones.cpu import onednn\n"
FREE_NETWORK = """
import numpy
from fusebank.extractors.engine import Engine
Engine._network = lambda self, plan, unit: lambda x: numpy.ones((len(x), sum(plan.identity.blocks)), "f4")
"""
COMMAND = """
import sys
from fusebank.cli.main import main
from fusebank.extractors.feed import processes
processes.START = {in_workers!r} + "\\n" + processes.START
sys.exit(main(sys.argv[1:]))
"""


class Trial(NamedTuple):
    pictures: str
    """`tiles` or `large`."""
    always: str = ""
    """Code for the command on both sides."""
    in_command: str = ""
    in_workers: str = ""
    """With `in_command`, the code that puts the library's in place of ours."""


TRIALS = {
    "winograd": Trial("tiles", in_command=ONEDNN + "onednn._suits_winograd = lambda *given: False"),
    "folding": Trial("tiles", in_command=ONEDNN + "onednn.available = lambda dtype: False"),
    "resize": Trial(
        "large",
        FREE_NETWORK,
        in_workers="from fusebank.extractors.images import decode\ndecode.FAST_SHRINK = 1e9",
    ),
}


def extract(folder: Path, store: Path, code: str, in_workers: str = "") -> Timing:
    shutil.rmtree(store, ignore_errors=True)
    script = code + COMMAND.format(in_workers=in_workers)
    backbones = [f"--backbone={name}" for name in BACKBONES]
    return timed(
        sys.executable, "-P", "-c", script, "extract", folder, "--store", store, "--no-track", *backbones
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(argv)
    with scratch() as work:
        folders = {name: work / name for name in ("first", "tiles", "large")}
        tiles = sorted(options.data.glob("lung/*/*"))
        for name, files in (("first", tiles[:8]), ("tiles", tiles[: options.images])):
            folders[name].mkdir()
            for file in files:
                shutil.copy(file, folders[name])
        if "resize" in options.only:
            enlarged(options.data / "fields", folders["large"], options.images)
        extract(folders["first"], work / "store", "")  # Compiles the loops, and remembers the backbones.
        for name in options.only:
            pictures, always, in_command, in_workers = TRIALS[name]
            command = partial(extract, folders[pictures], work / "store")
            sides = [partial(command, always), partial(command, always + in_command, in_workers)]
            own, library = median_seconds(sides, options.rounds)
            print(
                f"{name}: {own:.1f} s against {library:.1f} s, which saves {1 - own / library:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
