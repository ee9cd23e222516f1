"""Both stages at 2,500 and at 25,000 images.

No set of that size is at hand, so each picture of a grouped manifest is turned, cropped and tinted into
as many as it takes. They keep their source's label and group.
"""

import argparse
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.commands import fusebank, scratch
from benchmarks.everyday import everyday
from benchmarks.shortcuts import against_exact
from fusebank.extractors.copies.in_datasets import with_copies_found
from fusebank.extractors.images.augment import augment_picture
from fusebank.store import FeatureStore

SIZES = (2_500, 25_000)


def multiplied(manifest: Path, folder: Path, count: int) -> pd.DataFrame:
    sources, random = pd.read_csv(manifest, dtype=str), np.random.default_rng(0)
    rows = pd.concat([sources] * math.ceil(count / len(sources)), ignore_index=True)[:count]
    for number, path in enumerate(rows["path"]):
        with Image.open(manifest.parent / path) as image:
            pixels = augment_picture(np.asarray(image.convert("RGB")), path, number) * random.uniform(
                0.9, 1.1, 3
            )
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.jpg", quality=90)
    return rows.assign(path=[f"{number}.jpg" for number in range(count)])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="with the columns path, label and group")
    parser.add_argument(
        "--precision", default="bf16", help="the quicker one makes every share harder to meet"
    )
    arguments, grids = parser.parse_args(argv), []
    with scratch() as images:
        rows = multiplied(arguments.manifest, images, max(SIZES))
        for size in SIZES:
            rows[:size].to_csv(manifest := images / "grown.csv", index=False)
            with scratch() as folder:
                first, again = (
                    fusebank("extract", manifest, "--precision", arguments.precision) for _ in range(2)
                )
                store, started = FeatureStore(), time.perf_counter()
                dataset = store.dataset("grown")
                with_copies_found(store, replace(dataset, rows=dataset.rows.assign(copies="")), None, None)
                search = time.perf_counter() - started
                print(
                    f"{size:,} images: extraction {first.seconds:.0f} s in {first.gigabytes:.2f} GB, "
                    "of which the "
                    f"copy search {search / first.seconds:.1%}; again {again.seconds:.1f} s "
                    f"({again.seconds / first.seconds:.2%})",
                    flush=True,
                )
                grids.append(grid := fusebank("compare", "grown", "--out", folder / "results"))
                print(
                    f"{size:,} rows: grid {grid.seconds:.0f} s ({grid.seconds / grids[0].seconds:.1f}×) in "
                    f"{grid.gigabytes:.1f} GB, cores {grid.busy:.0%} busy, "
                    f"candidates {grid.reply['candidates']}",
                    flush=True,
                )
                everyday("grown", manifest, folder / "results")
                if size == max(SIZES):
                    against_exact(store.load("grown"))


if __name__ == "__main__":
    main()
