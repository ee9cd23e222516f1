"""What the host can feed a card: extraction with a network that costs nothing, against the usual loaders.

python -m benchmarks.feed FOLDER [--images 2400] [--workers 1 2 16]
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import timm
import torch
from timm.data import create_transform, resolve_data_config
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import ImageFolder

from benchmarks.commands import scratch
from benchmarks.usual_script import BACKBONES
from fusebank.core.arrays import Matrix, Pixels
from fusebank.extractors import engine as engines
from fusebank.extractors.copies.search import find_copies
from fusebank.extractors.feed.processes import core_count
from fusebank.extractors.feed.serving import keep_freed_memory
from fusebank.extractors.filling import fill, jobs_for, with_ids
from fusebank.extractors.plans import Models, Plan, facts_plan, sketch_plan
from fusebank.extractors.specs import RANDOM, BackboneSpec, ViewSpec
from fusebank.store import FeatureStore


class FreeEngine(engines.Engine):
    def _network(self, plan: Plan, unit: int) -> Callable[[Pixels], Matrix]:
        return lambda pictures: np.ones((len(pictures), sum(plan.identity.blocks)), np.float32)


def cpu_seconds() -> float:
    """Of this process and all its children, living or not."""
    living = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return sum(os.times()[:4]) + living


def ours(files: list[str], plans: list[Plan], workers: int) -> dict[str, float]:
    """Seconds to hash, feed and store the files, and to search them for copies."""
    with scratch():
        store = FeatureStore()
        views = [store.create_view(plan.identity.record) for plan in plans]
        writing = [0.0]

        def view_with_clock(hash: str, real: Any = store.view) -> Any:
            view, write = real(hash), real(hash).write

            def timed_write(ids: list[str], rows: Matrix) -> None:
                started = time.thread_time()
                write(ids, rows)
                writing[0] += time.thread_time() - started

            view.write = timed_write
            return view

        store.view = view_with_clock
        cpu, main, started = cpu_seconds(), time.thread_time(), time.perf_counter()
        rows = with_ids(pd.DataFrame({"file": files, "box": ""}))
        fill(
            store, FreeEngine(plans, threads=workers), jobs_for(rows, np.ones((len(rows), len(plans)), bool))
        )
        fed = time.perf_counter()
        sketches = views[1].read(rows["id"].drop_duplicates())
        find_copies(sketches, np.ones(len(sketches), bool), threads=core_count(workers))
        return {
            "feed": fed - started,
            "search": time.perf_counter() - fed,
            "cpu": cpu_seconds() - cpu,
            "serial": time.thread_time() - main + writing[0],
        }


def usual_loaders(folder: Path, count: int) -> float:
    """CPU seconds of the usual script's loaders, one for each backbone."""
    total = 0.0
    for name in BACKBONES:
        config = resolve_data_config(pretrained_cfg=timm.get_pretrained_cfg(name).to_dict())
        images = Subset(ImageFolder(folder, create_transform(**config)), range(count))
        cpu = cpu_seconds()
        for _ in DataLoader(images, batch_size=32, num_workers=2):
            pass
        total += cpu_seconds() - cpu
    return total


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=2400)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 16])
    parser.add_argument("--rounds", type=int, default=2, help="the best of so many counts")
    options = parser.parse_args(argv)
    files = [str(Path(file).absolute()) for file, _ in ImageFolder(options.folder).samples[: options.images]]
    torch.set_num_threads(1)
    usual = 1000 * usual_loaders(options.folder, len(files)) / len(files)
    with scratch():
        views = Models().plans([ViewSpec(BackboneSpec(name, RANDOM)) for name in BACKBONES])
    plans = [facts_plan(None), sketch_plan(None), *(group[0] for group in views)]
    keep_freed_memory()
    ours(files[: 256 * core_count(max(options.workers))], plans, max(options.workers))
    rounds = [{n: ours(files, plans, n) for n in options.workers} for _ in range(options.rounds)]
    each = pd.concat(pd.DataFrame(one).T for one in rounds).groupby(level=0).min() * 1000 / len(files)
    print(f"{len(files):,} images. The usual script's three loaders take {usual:.2f} CPU ms an image.")
    first = each.iloc[0]
    for workers, ms in each.iterrows():
        print(
            f"{workers} workers: feed {1000 / ms['feed']:,.0f} images/s ({first['feed'] / ms['feed']:.2f}×), "
            f"copy search {ms['search']:.2f} ms ({first['search'] / ms['search']:.2f}×); all host work "
            f"{ms['cpu']:.2f} CPU ms ({ms['cpu'] / usual:.2f} of the loaders'), of which {ms['serial']:.3f} "
            "in the main and the writing thread"
        )


if __name__ == "__main__":
    main()
