"""What a repeated comparison costs, and one with a classifier added, beside the first."""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.commands import fusebank, scratch
from fusebank.classifiers.registry import DEFAULT_CLASSIFIERS
from fusebank.store import FeatureStore


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--group-pattern", default="")
    arguments = parser.parse_args(argv)
    with scratch() as folder:
        fusebank("extract", arguments.data, "--name", "data", "--group-pattern", arguments.group_pattern)
        command = ("compare", "data", "--out", folder / "results")
        first, again = fusebank(*command), fusebank(*command)
        print(f"first: {first.seconds:.1f} s, cores {first.busy:.0%} busy, {first.gigabytes:.1f} GB")
        print(f"again: {again.seconds:.1f} s, {again.seconds / first.seconds:.1%} of the first")
        for added in ("svm", "lightgbm"):
            shutil.rmtree(FeatureStore().cache_folder / "results")
            without = fusebank(
                *command, *(f"--classifier={name}" for name in DEFAULT_CLASSIFIERS if name != added)
            )
            took = fusebank(*command).seconds
            print(
                f"adding {added}: {took:.1f} s, {took / first.seconds:.0%} of the first; "
                f"leaving it out saves {1 - without.seconds / first.seconds:.0%}"
            )


if __name__ == "__main__":
    main()
