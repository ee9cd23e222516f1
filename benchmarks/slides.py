"""A whole slide against the usual loop, on a large pyramid that is made from a small real slide.

python -m benchmarks.slides SMALL_SLIDE [--side 50000] [--tissue 5000] [--mpp 0.5]
"""

import argparse
import io
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from benchmarks.commands import fusebank, scratch, timed
from benchmarks.usual_script import BACKBONES
from fusebank.core.arrays import Pixels
from fusebank.core.settings.sources import SourceSettings
from fusebank.extractors.engine import Engine
from fusebank.extractors.filling import fill, jobs_for, with_ids
from fusebank.extractors.plans import Models, facts_plan
from fusebank.extractors.slides.reader import Slide
from fusebank.extractors.slides.tiling import tile_slides
from fusebank.extractors.specs import BackboneSpec, ViewSpec
from fusebank.store import FeatureStore
from fusebank.store.sources.read import list_source

STORED_TILE = 256
GLASS = (244, 243, 242)


def write_pyramid(out: Path, source: Image.Image, side: int, tissue: int, mpp: float) -> None:
    """A slide of glass in JPEG tiles, with `source` repeated over a square of `tissue` pixels."""

    def jpeg(pixels: Pixels) -> bytes:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=80)
        return file.getvalue()

    def tiles(shrink: int) -> Iterator[bytes]:
        pixels, steps = np.asarray(source.reduce(shrink)), np.arange(STORED_TILE)
        empty = jpeg(np.full((STORED_TILE, STORED_TILE, 3), GLASS, np.uint8))
        for top in range(0, side // shrink, STORED_TILE):
            for left in range(0, side // shrink, STORED_TILE):
                if max(top, left) >= tissue // shrink:
                    yield empty
                    continue
                y, x = (top + steps)[:, None], left + steps
                inside = np.maximum(y, x)[..., None] < tissue // shrink
                yield jpeg(
                    np.where(inside, pixels[y % len(pixels), x % pixels.shape[1]], GLASS).astype(np.uint8)
                )

    with tifffile.TiffWriter(out, bigtiff=True) as writer:
        for shrink in (1, 4, 16):
            writer.write(
                tiles(shrink),
                shape=(side // shrink, side // shrink, 3),
                dtype=np.uint8,
                tile=(STORED_TILE, STORED_TILE),
                compression="zlib",
                photometric="rgb",
                subfiletype=int(shrink > 1),
                resolution=(1e4 / mpp / shrink,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )
    # tifffile writes JPEG only with another package, even for tiles that are already encoded.
    with tifffile.TiffFile(out, mode="r+") as written:
        for page in written.pages:
            page.tags["Compression"].overwrite(tifffile.COMPRESSION.JPEG)
            page.tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.YCBCR)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--side", type=int, default=50_000)
    parser.add_argument("--tissue", type=int, default=5000, help="side of the part with tissue")
    parser.add_argument("--mpp", type=float, default=0.5, help="the scale that the pyramid states")
    parser.add_argument("--backbones", nargs="+", default=BACKBONES)
    options = parser.parse_args(argv)
    with scratch() as work, Slide(options.slide) as small:
        (file := work / "slides/large.tif").parent.mkdir()
        write_pyramid(file, small.overview(max(small.size)), options.side, options.tissue, options.mpp)
        ours = fusebank("extract", file.parent, *(f"--backbone={name}" for name in options.backbones))
        again = fusebank("extract", file.parent)

        settings, models, store = SourceSettings(data=file.parent), Models(), FeatureStore(work / "other")
        tile_slides(listing := list_source(settings), settings)
        views = models.plans([ViewSpec(BackboneSpec(name)) for name in options.backbones])
        plans, rows = [facts_plan(None), *(group[0] for group in views)], with_ids(listing.rows)
        for plan in plans:
            store.create_view(plan.identity.record)
        engine, lacking = Engine(plans, models=models), np.ones((len(rows), len(plans)), bool)
        fill(store, engine, jobs_for(rows[:32], lacking[:32]))
        started = time.perf_counter()
        fill(store, engine, jobs_for(rows, lacking))
        rate = len(rows) / (time.perf_counter() - started)

        np.save(work / "boxes.npy", np.array(rows["box"].str.split(",").tolist(), int))
        script = Path(__file__).with_name("usual_slide_loop.py")
        usual = timed(sys.executable, script, file, work / "boxes.npy", work / "usual.h5", *options.backbones)
    usual_rate = usual.reply["tiles_a_second"]
    print(f"{len(rows):,} tiles of a slide of {options.side:,} pixels a side")
    print(f"usual loop, given the tiles: {usual.seconds:.1f} s, {usual.gigabytes:.1f} GB")
    print(f"fusebank, finding them too: {ours.seconds:.1f} s, {ours.gigabytes:.1f} GB")
    print(f"whole command: {usual.seconds / ours.seconds:.2f}×. With nothing new: {again.seconds:.1f} s")
    print(f"once running: {rate:.1f} tiles/s against {usual_rate:.1f}, {rate / usual_rate:.2f}×")


if __name__ == "__main__":
    main()
