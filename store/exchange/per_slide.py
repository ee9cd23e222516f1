"""`store export --per-slide`: a file of tile features for each slide, as CLAM and TRIDENT read them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.csv_out import write_csv
from ...core.errors import InputError, counted, some
from ...core.files import replacing, safe_name
from ...core.progress import progress
from ..feature_store import FeatureStore
from ..format.dataset import CLINICAL, LAST, Dataset, readable_rows
from ..patients.groups import merged_groups
from ..tabular.names import without_extension
from .incoming_rows import BATCH_BYTES
from .transfer import Exchange

TENSORS, TABLE = "pt_files", "slides.csv"


def export_slides(store: FeatureStore, name: str, out: Path, views: Sequence[str] = ()) -> Exchange:
    """Write `SLIDE.h5`, `pt_files/SLIDE.pt` and `slides.csv` into a folder, with the views side by side."""
    dataset = store.dataset(name)
    names = dataset.view_names(views or ["*"])
    rows = readable_rows(dataset.rows).reset_index(drop=True)
    slides = _slides(rows, dataset.name)
    _require_room(out)
    stored = [(store.view(dataset.views[n.removesuffix(LAST)]["hash"]), n.endswith(LAST)) for n in names]
    widths = [view.blocks[-1] if last else sum(view.blocks) for view, last in stored]
    # Reading a batch of slides at once spares a search of the store's index for each.
    batch_of = np.cumsum([len(tiles) for tiles in slides.values()]) * 4 * sum(widths) // BATCH_BYTES
    with progress("Writing slides", len(slides)) as advance:
        for batch in np.unique(batch_of):
            chosen = [slide for slide, number in zip(slides, batch_of, strict=True) if number == batch]
            ids = rows["id"].iloc[np.concatenate([slides[slide] for slide in chosen])]
            features = np.hstack([view.read(ids, last=last) for view, last in stored])
            ends = np.cumsum([len(slides[slide]) for slide in chosen])
            for slide, matrix in zip(chosen, np.split(features, ends[:-1]), strict=True):
                about = {"name": slide, "encoder": "+".join(names), "widths": widths}
                _write_slide(out, matrix, rows["box"].iloc[slides[slide]], about, dataset)
                advance(1)
    write_csv(_slide_table(rows, slides), out / TABLE)
    notes = [f"{TABLE} lists the {counted(len(slides), 'slide')}, with labels and patients."]
    if (rows["box"] == "").any():
        notes.append("Some rows have no place on their slide, so their files have no coords.")
    return Exchange(dataset.name, dataset.version, len(rows), names, notes)


def _slides(rows: pd.DataFrame, dataset: str) -> dict[str, Indices]:
    """The rows of each slide, by the name of its file. The regions of one picture count as a slide."""
    slides = rows["slide"].mask((rows["slide"] == "") & (rows["box"] != ""), rows["path"])
    if (slides == "").any():
        raise InputError(
            f"{int((slides == '').sum()):,} rows of {dataset} are on no slide, such as "
            f"{rows['path'][slides == ''].iloc[0]}. Give them one with `fusebank store annotate` and a "
            "column slide, or export without --per-slide."
        )
    found = (
        pd.DataFrame({"group": rows["group"], "slide": slides})
        .groupby(["group", "slide"], sort=False)
        .indices
    )
    groups, wholes = zip(*found, strict=True)  # pyright: ignore[reportGeneralTypeIssues]
    names = pd.Series([without_extension(slide.rpartition("/")[2]) for slide in wholes])
    # Slide names such as A1 recur between patients, and file names between folders.
    for longer in (
        [f"{group}_{name}" for group, name in zip(groups, names, strict=True)],
        [f"{name}_{number}" for number, name in enumerate(names, 1)],
    ):
        names = names.mask(names.map(safe_name).str.casefold().duplicated(keep=False), pd.Series(longer))
    return dict(zip(map(safe_name, names), map(np.asarray, found.values()), strict=True))


def _require_room(out: Path) -> None:
    if out.is_file() or out.suffix.lower() in (".h5", ".parquet"):
        raise InputError(f"With --per-slide, --out names a folder, and {out} does not.")
    if taken := [file.name for file in (*out.glob("*.h5"), *out.glob(f"{TENSORS}/*.pt"), *out.glob(TABLE))]:
        raise InputError(
            f"{out} already holds {some(taken, 3)}, which would be replaced or mixed with the new "
            "files. Name a new or empty folder."
        )


def _write_slide(
    out: Path, features: Matrix, boxes: pd.Series, about: dict[str, Any], dataset: Dataset
) -> None:
    import torch

    tiles = dataset.about.get("tiles") or {}
    with replacing(out / f"{about['name']}.h5") as scratch, h5py.File(scratch, "w") as file:
        file.create_dataset("features", data=features).attrs.update(about)
        if (boxes != "").all():
            edges = boxes.str.split(",", expand=True).to_numpy(np.int64)
            side = int(np.median(edges[:, 2] - edges[:, 0]))
            coords = file.create_dataset("coords", data=edges[:, :2])
            if tiles.get("unit") == "um":
                file.attrs.update(unit="um", tile_size_um=side)
            else:
                coords.attrs.update(
                    name=about["name"], patch_size_level0=side, patch_size=tiles.get("tile", side)
                )
            if mpp := tiles.get("mpp"):
                # TRIDENT takes 0.5 µm a pixel for 20×.
                level0 = 10 / mpp * side / tiles.get("tile", side)
                coords.attrs.update(target_magnification=10 / mpp, level0_magnification=level0)
    with replacing(out / TENSORS / f"{about['name']}.pt") as scratch, scratch.open("wb") as file:
        torch.save(torch.from_numpy(features.copy()), file)


def _slide_table(rows: pd.DataFrame, slides: dict[str, Indices]) -> pd.DataFrame:
    """CLAM's columns. `case_id` is what folds keep whole. A value that varies in a slide is left empty."""
    columns = {"case_id": merged_groups(rows)} | {
        name: rows[name].to_numpy(object)
        for name in rows.columns
        if name == "label"
        or ((name in ("split", "site") or name.startswith(CLINICAL)) and (rows[name] != "").any())
    }
    shared = {
        name: [
            cells[tiles[0]] if (cells[tiles] == cells[tiles[0]]).all() else "" for tiles in slides.values()
        ]
        for name, cells in columns.items()
    }
    return pd.DataFrame({"case_id": shared.pop("case_id"), "slide_id": list(slides)} | shared)
