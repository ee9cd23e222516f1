"""Loading features against plain Zarr, a store of a million rows, and the start-up of quick commands."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
import pandas as pd
import zarr

from benchmarks.commands import FUSEBANK, scratch, timed
from fusebank.store import Dataset, FeatureStore


def seconds(work: Callable[[], object], tries: int = 5) -> float:
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def filled(name: str, count: int, columns: int) -> np.ndarray:
    """Rows like a pooled ReLU layer's, which compress about as little as real ones."""
    matrix = np.random.default_rng(0).standard_exponential((count, columns), np.float32)
    store, ids = FeatureStore(), [f"{number:032x}" for number in range(count)]
    view = store.put({"blocks": [columns]}, ids, matrix)
    rows = pd.DataFrame(
        {"id": ids, "path": [f"class/{number}.png" for number in range(count)], "label": "class"}
    )
    store.commit(Dataset(name, rows, {"view": {"hash": view.hash}}))
    return matrix


def add_a_row() -> None:
    store = FeatureStore()
    dataset = store.dataset("million")
    rows = pd.concat([dataset.rows, pd.DataFrame({"id": ["f" * 32], "path": ["new.png"]})])
    store.put({"blocks": [64]}, ["f" * 32], np.ones((1, 64), np.float32))
    store.commit(replace(dataset, rows=rows, parents=(dataset.version,)))


def main(argv: Sequence[str] | None = None) -> None:
    argparse.ArgumentParser(description=__doc__).parse_args(argv)
    with scratch() as folder:
        zarr.create_array(folder / "plain.zarr", data=filled("wide", 100_000, 2048))
        plain = seconds(lambda: zarr.open_array(folder / "plain.zarr")[:])
        ours = seconds(lambda: FeatureStore().load("wide"))
        print(
            f"100,000 × 2,048: plain Zarr {plain:.2f} s, fusebank with rows and checks {ours:.2f} s, "
            f"{plain / ours:.1f}×"
        )

        filled("million", 1_000_000, 64)
        opening = seconds(lambda: FeatureStore().dataset("million"))
        print(f"a million rows: open {opening:.2f} s, add a row {seconds(add_a_row, 1):.2f} s")

        base = median(timed(sys.executable, "-c", "import sklearn.svm").seconds for _ in range(5))
        for command in (["--help"], ["store", "ls"]):
            took = median(timed(*FUSEBANK, *command).seconds for _ in range(5))
            print(
                f"{' '.join(command)}: {took:.2f} s, "
                f"{took / base:.2f} of importing sklearn.svm ({base:.2f} s)"
            )


if __name__ == "__main__":
    main()
