"""A dry run on whole slides: a picture of each with its tiles, and the time and space that they will take."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from ...core.errors import counted
from ...core.files import replacing, safe_name
from ...core.progress import progress
from ...core.settings.extraction import ExtractSettings
from ...store.format.dataset import Dataset
from ...store.sources.listing import Listing
from ...store.sources.walk import OUTPUT_MARKER
from ..engine import CPU_UNIT, GPU_UNIT, Engine
from ..filling import jobs_for
from ..images.headers import UnreadableImage
from ..images.reading import RowId
from ..plans import Models
from ..specs import view_specs
from .reader import Slide

SIDE = 1600
OUTLINE = (0, 150, 60)


def preview_slides(listing: Listing, settings: ExtractSettings, folder: Path, before: Dataset | None) -> None:
    """Draw each tiled slide into `folder`/slides, and add the estimate to the listing's notes."""
    tiles = listing.rows[listing.rows["tile"] != ""]
    if tiles.empty:
        return
    (folder := folder / "slides").mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARKER).touch()
    slides = tiles.groupby(["path", "file"])["box"]
    with progress("Drawing slides", len(slides)) as advance:
        for number, ((path, file), boxes) in enumerate(slides, 1):
            try:
                with (
                    Slide(str(file)) as slide,
                    replacing(folder / f"{number}-{safe_name(str(path))}.png") as out,
                ):
                    draw_outlines(slide, boxes.tolist()).save(out, "PNG", compress_level=1)
            except UnreadableImage as error:
                listing.notes.append(f"{path} could not be drawn: {error}.")
            advance(1)
    listing.notes.append(f"Each slide is drawn with its tiles in {folder}.")
    listing.notes.append(_estimate(tiles, settings, before))


def draw_outlines(slide: Slide, boxes: list[str]) -> Image.Image:
    image = slide.overview(SIDE)
    zoom, draw = image.width / slide.size[0], ImageDraw.Draw(image)
    for box in boxes:
        draw.rectangle([int(edge) * zoom for edge in box.split(",")], outline=OUTLINE)
    return image


def _estimate(tiles: pd.DataFrame, settings: ExtractSettings, before: Dataset | None) -> str:
    """From a sample of the tiles that goes through the backbones, and is not stored."""
    models = Models()
    specs = view_specs(settings, before.views if before else {})
    plans = [plan for group in models.plans(list(specs.values())) for plan in group]
    engine = Engine(plans, models=models, device=settings.device, threads=settings.workers)

    def seconds_a_tile(count: int) -> float:
        sample = tiles.iloc[max(0, (len(tiles) - count) // 2) :][:count]
        ids = map(RowId, pd.factorize(sample["file"])[0].astype(str), sample["box"], sample["tile"])
        jobs = jobs_for(sample.assign(id=list(map(str, ids))), np.ones((len(sample), len(plans)), bool))
        started = time.perf_counter()
        done = sum(batch.done for batch in engine.run(jobs))
        return (time.perf_counter() - started) / done

    seconds_a_tile(1)  # The first tile waits for the models to load.
    on_cpu = all(device.type == "cpu" for device in engine.devices)
    minutes = len(tiles) * seconds_a_tile(engine.threads * (2 * CPU_UNIT if on_cpu else GPU_UNIT)) / 60
    megabytes = len(tiles) * sum(4 * sum(plan.identity.blocks) for plan in plans) / 1e6
    wait = f"{minutes / 60:,.1f} hours" if minutes > 90 else counted(max(1, round(minutes)), "minute")
    space = f"{megabytes / 1000:,.1f} GB" if megabytes > 1000 else f"{max(1, round(megabytes)):,} MB"
    return f"All {len(tiles):,} tiles would take about {wait} on this machine, and {space} in the store."
