"""Extraction against the usual script, on a folder of class folders.

With --gpu it uses random weights and needs neither Prefect nor Dask.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.commands import FUSEBANK, fusebank, scratch, timed
from benchmarks.usual_script import BACKBONES
from fusebank.core.settings.sources import SourceSettings
from fusebank.extractors.engine import Engine
from fusebank.extractors.feed.processes import core_count
from fusebank.extractors.filling import fill, jobs_for, with_ids
from fusebank.extractors.plans import Models, facts_plan, sketch_plan
from fusebank.extractors.specs import RANDOM, BackboneSpec, ViewSpec
from fusebank.store import FeatureStore
from fusebank.store.sources.read import list_source

LARGE = (2048, 1536)
RUNNING_IMAGES = 800


def running_rate(folder: Path, precision: str, *, gpu: bool = False) -> float:
    """Images a second from files to the store, with the copy search's sketches, once models are loaded."""
    with scratch():
        models, store, moments = Models(), FeatureStore(), []
        specs = [ViewSpec(BackboneSpec(name, RANDOM * gpu), precision=precision) for name in BACKBONES]
        plans = [facts_plan(None), sketch_plan(None), *(group[0] for group in models.plans(specs))]
        for plan in plans:
            store.create_view(plan.identity.record)
        rows = with_ids(list_source(SourceSettings(data=folder)).rows)
        engine = Engine(plans, models=models, device="cuda" if gpu else "cpu")
        jobs = jobs_for(rows, np.ones((len(rows), len(plans)), bool))
        jobs = jobs if gpu else jobs[:RUNNING_IMAGES]
        fill(store, engine, jobs[: 4 * engine.threads])
        started = time.perf_counter()
        fill(store, engine, jobs, moments.append)
        return sum(moments) / (time.perf_counter() - started)


def enlarged(fields: Path, out: Path, count: int) -> Path:
    """Distinct JPEGs of a camera's size, from a few whole fields."""
    sources = sorted(fields.glob("*.jpg"))
    (out / "field").mkdir(parents=True)
    for number in range(count):
        with Image.open(sources[number % len(sources)]) as field:
            box = (number // len(sources), 0, field.width, field.height)
            field.resize(LARGE, Image.Resampling.BICUBIC, box).save(out / f"field/{number}.jpg", quality=90)
    return out


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--large", type=int, metavar="COUNT", help="make this many 2048 × 1536 JPEGs of the folder's"
    )
    parser.add_argument("--gpu", action="store_true")
    arguments = parser.parse_args(argv)
    with scratch() as work:
        folder = (
            enlarged(arguments.folder, work / "large", arguments.large)
            if arguments.large
            else arguments.folder
        )
        options = ["--gpu", "--workers", core_count()] * arguments.gpu
        script = Path(__file__).with_name("usual_script.py")
        usual = timed(sys.executable, script, folder, work / "usual.h5", *BACKBONES, *options)
        usual_rate = usual.reply["images_a_second"]
        print(
            f"usual script: {usual.seconds:.1f} s, {usual_rate:.1f} images/s once running, "
            f"{usual.gigabytes:.1f} GB"
        )
        if arguments.gpu:
            import torch

            print(f"card: {torch.cuda.get_device_name()}")
        else:
            ours = fusebank("extract", folder, *(f"--backbone={name}" for name in BACKBONES))
            print(
                f"fusebank extract --no-track: {ours.seconds:.1f} s, {usual.seconds / ours.seconds:.2f}×, "
                f"{ours.gigabytes:.1f} GB"
            )
            again = fusebank("extract", folder).seconds
            first, later = (timed(*FUSEBANK, "extract", folder).seconds - again for _ in range(2))
            print(f"again: {again:.1f} s. Prefect adds {first:.1f} s the first time and {later:.1f} s later")
        for precision in ("fp32", "fp16" if arguments.gpu else "bf16"):
            rate = running_rate(folder, precision, gpu=arguments.gpu)
            print(f"fusebank once running, {precision}: {rate:.1f} images/s, {rate / usual_rate:.2f}×")


if __name__ == "__main__":
    main()
