"""Masks and overlays for the images that a saved model classes as abnormal."""

import io
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..core.csv_out import write_csv
from ..core.digests import digest
from ..core.errors import InputError, counted, some
from ..core.files import safe_name, write_whole
from ..core.progress import progress
from ..core.settings.prediction import SegmentSettings
from ..evaluation.units.bags import IMAGE
from ..extractors.images.decode import UnreadableImage, region
from ..extractors.images.reading import read_picture
from ..extractors.segmentation import Mask, mask_scores, overlay, segment
from ..store.format.dataset import is_readable
from ..store.sources.walk import OUTPUT_MARKER
from .applying.answers import answer
from .applying.new_data import read_new_data
from .prediction import bit_depth_of, cautions, chosen_model

KINDS = ("masks", "overlays")


@dataclass
class Segmentation:
    out: Path
    images: int
    segmented: int
    scored: int
    scores: dict[str, float]
    """Means over the images with a mask that were segmented, or that should have been."""
    notes: list[str]
    missed: int = 0
    """How many of the scored images were classed as normal, and count as an empty mask."""


def segment_images(settings: SegmentSettings) -> Segmentation:
    out, model = settings.out or Path("segmentation"), chosen_model(settings)
    if model.unit != IMAGE or model.reading.imported or not settings.data.exists():
        raise InputError(
            "segment needs a model that classes single images, and a folder or manifest of them. "
            "Compare extracted images with --unit image."
        )
    if (
        out.exists()
        and not (out / OUTPUT_MARKER).exists()
        and (out.is_file() or any((out / kind).exists() for kind in KINDS))
    ):
        raise InputError(f"{out} holds files that fusebank did not write. Give another --out.")
    patterns = settings.normal or ["normal*"]
    if unmatched := [pattern for pattern in patterns if not _matching([pattern], model.classes)]:
        raise InputError(
            f'No class matches "{unmatched[0]}". Name the normal ones with --normal, from: '
            f"{some(model.classes, 20)}."
        )
    data = read_new_data(model, settings, skip=[out])
    answers = answer(model, data, separate_numbering=settings.separate_numbering)
    rows, notes = answers.table, [*answers.notes, *cautions(model, answers.table)]
    labels = rows["truth"].where(rows["truth"] != "", rows["label"])
    normal = _matching(patterns, [*model.classes, *labels.unique()])
    called = is_readable(rows) & ~rows["prediction"].isin(normal)
    # Leaving out the abnormal images that the classifier missed would flatter the means.
    missed = is_readable(rows) & ~called & (rows["mask"] != "") & ~labels.isin(normal)
    write_whole(out / OUTPUT_MARKER, b"")
    for kind in KINDS:
        for stale in (out / kind).glob("*.png"):
            stale.unlink()
    found: dict[Any, dict[str, Any]] = {}
    taken: set[str] = set()
    with progress("Segmenting", int((called | missed).sum())) as advance:
        for number, row in rows[called | missed].iterrows():
            try:
                if row["prediction"] not in normal:
                    name = _file_name(row["path"], row["box"], taken)
                    found[number] = _segment_one(row, data.root, out, name, bit_depth_of(model))
                elif (truth := _true_mask(row, data.root)).any():
                    found[number] = mask_scores(np.zeros_like(truth), truth)
            except UnreadableImage as error:
                notes.append(f"{row['path']} or its mask cannot be used: {error}.")
            advance(1)
    unknown = rows.index[is_readable(rows) & ~called & (labels == "")]
    if len(unknown) and unknown.isin(found).all():
        # Normal cells have nuclei too, so masks that are never empty do not say which images were missed.
        found = {number: result for number, result in found.items() if number not in unknown}
        notes.append(
            f"The means do not cover the {counted(len(unknown), 'image')} classed as normal, since without "
            "labels nothing says whether any is abnormal. Add a column of labels to count those."
        )
    results = pd.DataFrame.from_dict(found, orient="index")
    write_csv(
        rows[["path", "box", "label", "prediction", "unfamiliar", "error", "trained_on"]].join(results),
        out / "segmentation.csv",
    )
    scores = results.drop(columns=["mask", "overlay"], errors="ignore").dropna(how="all")
    means = {str(name): float(mean) for name, mean in scores.mean().dropna().items()}
    segmented = int(called[list(found)].sum())
    return Segmentation(out, len(rows), segmented, len(scores), means, notes, len(found) - segmented)


def _matching(patterns: list[str], labels: list[str]) -> list[str]:
    return [
        label
        for label in filter(None, labels)
        for pattern in map(str.casefold, patterns)
        if label.casefold() == pattern or fnmatchcase(label.casefold(), pattern)
    ]


def _file_name(path: str, box: str, taken: set[str]) -> str:
    name = safe_name(f"{PurePosixPath(path).with_suffix('')}_{box}")
    if name.casefold() in taken:
        name += "-" + digest(f"{path} {box}".encode())[:8]
    taken.add(name.casefold())
    return f"{name}.png"


def _segment_one(row: pd.Series, root: Path, out: Path, name: str, bit_depth: int | None) -> dict[str, Any]:
    image = read_picture(row["file"], None, bit_depth).image
    pixels = np.asarray(region(image, row["box"]))
    mask, result = segment(pixels), {"mask": f"masks/{name}", "overlay": f"overlays/{name}"}
    for kind, picture in zip(KINDS, (mask.astype(np.uint8) * 255, overlay(pixels, mask)), strict=True):
        Image.fromarray(picture).save(png := io.BytesIO(), "PNG", compress_level=1)
        write_whole(out / kind / name, png.getvalue())
    return result | (mask_scores(mask, _true_mask(row, root, image.size)) if row["mask"] else {})


def _true_mask(row: pd.Series, root: Path, size: tuple[int, int] | None = None) -> Mask:
    """The row's part of its given mask, which must have the picture's `size` where that is known."""
    truth = read_picture(str(root / row["mask"]), None, None).image.convert("L")
    if size and truth.size != size:
        raise UnreadableImage(f"the mask is {truth.width} × {truth.height}, and the image is not")
    # Masks come as 0 and 1 or 0 and 255, sometimes with JPEG noise.
    levels = np.asarray(truth)
    marked = Image.fromarray(levels > levels.max() // 2)
    box: Any = tuple(map(int, row["box"].split(","))) if row["box"] else None
    return np.asarray(marked.crop(box))
