"""Turning the whole slides of a listing into rows of tiles."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.digests import cache_root, digest_of
from ...core.errors import InputError, counted, some
from ...core.files import write_whole
from ...core.progress import progress
from ...core.settings.base import flag
from ...core.settings.sources import SourceSettings
from ...store.sources.listing import Listing
from ...store.tabular.file_kinds import SLIDES, extension, stem
from ..feed.processes import CrashError, Workers, core_count
from ..images.headers import UnreadableImage
from .files import slide_ids, stamp_of
from .grid import TileGrid, find_grid
from .reader import TIFFS, is_slide
from .tissue import TISSUE_RULE

FLAGS = ("mpp", "tile", "slide_mpp")
MUCH_COARSER = 1.5
NO_TISSUE = "no stained tissue or cells were found on it"


class TileRule(NamedTuple):
    """All that decides a slide's tiles. A dataset keeps it as `about["tiles"]`, and so does a saved model."""

    mpp: float
    tile: int
    slide_mpp: float | None
    tissue: int = TISSUE_RULE
    any_tiled: bool = False
    """Whether the user asked for tiles, so that even a small TIFF is a slide if it is stored in tiles."""


def tile_slides(
    listing: Listing,
    settings: SourceSettings,
    earlier: dict[str, Any] | None = None,
    *,
    trained: bool = False,
) -> dict[str, Any] | None:
    """Replace each slide's row by the rows of its tiles, and give the rule. None if no slide was tiled.

    `earlier` is the rule of the dataset so far, which flags override, or that of the model which was
    `trained`, which they may not. A slide that fails keeps its one row, with an `error`.
    """
    rows, rule = listing.rows, _rule(settings, earlier or {}, trained)
    candidates = [
        file
        for file in rows["file"].unique().tolist()
        if extension(file) in SLIDES or extension(file) in TIFFS
    ]
    if not candidates:
        return None
    grids: dict[str, TileGrid | str] = dict(_recall_grids(candidates, rule))
    slides = [file for file in candidates if file in grids or is_slide(file, any_tiled=rule.any_tiled)]
    if not slides:
        return None
    stamps = {file: stamp_of(file) for file in slides}
    rows = listing.rows = rows.assign(stamp=pd.array([stamps.get(file, "") for file in rows["file"]], "str"))
    whole = (rows["stamp"] != "") & (rows["box"] == "")
    if not whole.any():
        return None
    files = rows["file"][whole].unique().tolist()
    grids |= _found({file: stamps[file] for file in files if file not in grids}, rule, settings)
    grids |= {
        file: NO_TISSUE
        for file, grid in grids.items()
        if isinstance(grid, TileGrid) and grid.mpp and not len(grid.places)
    }
    paths = dict(zip(rows["file"], rows["path"], strict=True))
    scales = {paths[file]: grid.mpp for file in files if isinstance(grid := grids[file], TileGrid)}
    if unscaled := [path for path, mpp in scales.items() if not mpp]:
        raise InputError(
            f"No scale is stated in {some(unscaled, 3)}. Give the scanner's micrometres a pixel, such as "
            "--slide-mpp 0.25 for a 40× scan or --slide-mpp 0.5 for a 20× scan."
        )
    listing.rows = _expand_to_tiles(rows, whole.to_numpy(), grids, rule)
    count = sum(len(grid.places) for file in files if isinstance(grid := grids[file], TileGrid))
    listing.notes.append(
        f"{counted(len(scales), 'slide')} gave {counted(count, 'tile')} of {rule.tile} pixels "
        f"at {rule.mpp:g} µm a pixel."
    )
    if coarse := [path for path, mpp in scales.items() if mpp > MUCH_COARSER * rule.mpp]:
        listing.notes.append(
            f"The tiles of {some(coarse, 3)} are enlarged from a coarser scan, and look blurred. "
            f"--mpp {max(scales.values()):.2g} would make all slides alike."
        )
    return rule._asdict()


def _rule(settings: SourceSettings, earlier: dict[str, Any], trained: bool) -> TileRule:
    given = {name: getattr(settings, name) for name in FLAGS if name in settings.model_fields_set}
    kept = {name: earlier[name] for name in TileRule._fields if name in earlier and name != "tissue"}
    if trained:
        # The new slides may come from another scanner.
        kept.pop("slide_mpp", None)
        for name in given.keys() & kept.keys():
            if given[name] != kept[name]:
                raise InputError(
                    f"The model was trained with {flag(name)} {kept[name]:g}. Leave {flag(name)} out."
                )
        if earlier.get("tissue", TISSUE_RULE) != TISSUE_RULE:
            raise InputError(
                "The model's tiles were chosen by another version of fusebank. Extract and compare again."
            )
    values = {name: getattr(settings, name) for name in FLAGS} | kept | given
    return TileRule(**values | ({"any_tiled": True} if any(given.values()) else {}))


def _note(slide_id: str, rule: TileRule) -> Path:
    return cache_root() / "tiles" / f"{digest_of([slide_id, rule])}.json"


def _recall_grid(slide_id: str | OSError, rule: TileRule) -> TileGrid | None:
    with suppress(OSError, ValueError):
        if isinstance(slide_id, str):
            mpp, step, places = json.loads(_note(slide_id, rule).read_bytes())
            return TileGrid(mpp, tuple(step), np.array(places, int).reshape(-1, 2))
    return None


def _recall_grids(files: list[str], rule: TileRule) -> dict[str, TileGrid]:
    """The grids of the slides that this machine has tiled before. No slide is opened."""
    if not (cache_root() / "tiles").exists():
        return {}
    known = zip(files, slide_ids(files, read=False), strict=True)
    return {file: grid for file, id in known if (grid := _recall_grid(id, rule))}


def _found(stamps: dict[str, str], rule: TileRule, settings: SourceSettings) -> dict[str, TileGrid | str]:
    """Each slide's grid, or why it has none."""
    if not (files := list(stamps)):
        return {}
    # A dry run does not wait for every byte of every slide to be hashed.
    ids = slide_ids(files, read=not getattr(settings, "dry_run", False))
    count = min(len(files), core_count(getattr(settings, "workers", None)))

    def find(file: str, id: str | OSError) -> TileGrid | str:
        try:
            grid = _recall_grid(id, rule) or workers.call(
                find_grid, file, rule.mpp, rule.tile, rule.slide_mpp
            )
        except UnreadableImage as error:
            return str(error)
        except CrashError as crash:
            return f"OpenSlide crashed on it, or ran out of memory ({crash})"
        finally:
            advance(1)
        # The grid belongs to the id only if the files have not changed since they were hashed.
        if grid.mpp and isinstance(id, str) and stamp_of(file) == stamps[file]:
            write_whole(_note(id, rule), json.dumps([grid.mpp, grid.step, grid.places.tolist()]).encode())
        return grid

    with (
        Workers(count) as workers,
        progress("Finding tissue", len(files)) as advance,
        workers.threads(count) as pool,
    ):
        return dict(zip(files, pool.map(find, files, ids), strict=True))


def _expand_to_tiles(
    rows: pd.DataFrame, whole: Any, grids: dict[str, TileGrid | str], rule: TileRule
) -> pd.DataFrame:
    found = [grids[file] if is_whole else "" for file, is_whole in zip(rows["file"], whole, strict=True)]
    boxes = [
        grid.boxes() if isinstance(grid, TileGrid) else [box]
        for grid, box in zip(found, rows["box"], strict=True)
    ]
    rows = rows.assign(
        slide=rows["slide"].mask(whole & (rows["slide"] == ""), rows["path"].map(stem)),
        tile=pd.array([str(rule.tile) if isinstance(grid, TileGrid) else "" for grid in found], "str"),
        error=pd.array([grid if isinstance(grid, str) else "" for grid in found], "str"),
    )
    rows = rows.iloc[np.repeat(np.arange(len(rows)), [len(own) for own in boxes])].reset_index(drop=True)
    return rows.assign(box=pd.array([box for own in boxes for box in own], "str"))
