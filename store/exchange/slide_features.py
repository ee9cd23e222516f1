"""One file of features for each slide, as CLAM, TRIDENT and STAMP write them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from ...core.arrays import Indices, Matrix, Vector
from ...core.digests import digest
from ...core.errors import InputError, some
from ...core.progress import progress
from ..tabular.file_kinds import extension
from .matrices import ARRAYS, read_array

SLIDE_FILES = frozenset({"h5", "hdf5"})
KEYS = ("features", "feats")
TILES_AT_ONCE = 4096


class Tiles(NamedTuple):
    features: Matrix
    """(tiles, D), or (D,) for a slide's own vector, in the file's number type."""
    corners: Matrix | None = None
    """(tiles, 2): each tile's left and top."""
    side: float = 0
    unit: str = "px"


@dataclass(frozen=True)
class SlideFeatures:
    """What is kept of a slide's file while the others are read."""

    path: Path
    count: int
    mean: Vector
    """NaN where any tile's value is not a finite float32."""
    hash: str
    corners: Indices | None
    side: int
    """Of a tile, in the unit of `corners`, or 0 where the file does not say."""
    unit: str

    def features(self) -> Matrix:
        """(tiles, D) float32, read again."""
        tiles = read_tiles(self.path)
        features = _as_rows(tiles.features)
        if _hash(features, self.corners) != self.hash:
            raise InputError(
                f"{self.path} changed while it was being imported. Import again once it is whole."
            )
        return features


def read_slides(files: list[Path], notes: list[str]) -> list[SlideFeatures]:
    """Each file that has tiles. They are read one at a time."""
    slides: list[SlideFeatures] = []
    empty: list[str] = []
    with progress("Reading slides", len(files)) as advance:
        for file in files:
            if (tiles := read_tiles(file)).features.size:
                slides.append(_summary(file, tiles))
            else:
                empty.append(file.name)
            advance(1)
    if not slides:
        raise InputError(f"No file in {files[0].parent} has any tiles. Extract the features again.")
    if empty:
        notes.append(f"These slides have no tiles, and are passed over: {some(empty, 200)}.")
    for slide in slides:
        if len(slide.mean) != len(slides[0].mean):
            raise InputError(
                f"{slide.path} has {len(slide.mean):,} features and {slides[0].path.name} has "
                f"{len(slides[0].mean):,}. Keep each encoder's files in a folder of their own."
            )
    return slides


def _as_rows(features: Matrix) -> Matrix:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(np.atleast_2d(features), np.float32)


def _hash(features: Matrix, corners: Indices | None) -> str:
    return digest((digest(features.data) + digest(b"" if corners is None else corners.tobytes())).encode())


def _summary(path: Path, tiles: Tiles) -> SlideFeatures:
    given, features = np.atleast_2d(tiles.features), _as_rows(tiles.features)
    with np.errstate(invalid="ignore", over="ignore"):
        # The order of these sums decides the ids of datasets that hold each slide's mean.
        sums = [given[n : n + TILES_AT_ONCE].sum(0, float) for n in range(0, len(given), TILES_AT_ONCE)]
        mean = np.where(np.isfinite(features).all(axis=0), np.sum(sums, axis=0) / len(given), np.nan)
    corners = None
    if tiles.corners is not None and tiles.features.ndim == 2:
        if len(tiles.corners) != len(features) or not np.isfinite(tiles.corners).all():
            raise InputError(
                f"{path} has {len(features):,} tiles, and its coords do not give a place for each. "
                "Extract it again, or remove it."
            )
        corners = np.rint(tiles.corners).astype(np.int64)
        # Some tools fill coords with zeros.
        corners = corners if len(np.unique(corners, axis=0)) == len(corners) else None
    return SlideFeatures(
        path, len(features), mean, _hash(features, corners), corners, round(tiles.side), tiles.unit
    )


def read_tiles(path: Path) -> Tiles:
    found = read_array(path) if extension(path.name) in ARRAYS else _read_hdf5(path)
    arrays: dict[str, Any] = found if isinstance(found, dict) else {KEYS[0]: found}
    features = next((arrays[key] for key in KEYS if isinstance(arrays.get(key), np.ndarray)), None)
    if features is None:
        raise InputError(
            f'{path} has no array "features" or "feats". It has: {some(arrays) or "nothing"}. '
            "Name the folder that holds the features, not the one with the tiles' coordinates."
        )
    features = features[0] if features.ndim == 3 and len(features) == 1 else features
    if features.size and (features.dtype.kind not in "iuf" or features.ndim not in (1, 2)):
        raise InputError(
            f"{path} holds {features.dtype} of shape {features.shape}, where (D,), (tiles, D) or "
            "(1, tiles, D) is needed. Extract it again, or remove it."
        )
    corners = np.asarray(arrays.get("coords"))
    usable = corners.dtype.kind in "iuf" and corners.ndim > 1 and corners.shape[-1] > 1
    corners = corners[..., :2].reshape(-1, 2) if usable else None
    return Tiles(features, corners, *_tile_size(arrays.get("attributes", {})))


def _tile_size(attributes: dict[str, Any]) -> tuple[float, str]:
    """A tile's side and its unit. STAMP counts in µm, and CLAM and TRIDENT in the slide's pixels."""

    def number(*names: str) -> float:
        values = (attributes.get(name) for name in names)
        return next((float(value) for value in values if isinstance(value, int | float | np.number)), 0)

    if str(attributes.get("unit")) in ("um", "b'um'") or number("tile_size_um"):
        return number("tile_size_um", "tile_size"), "um"
    at_full_size = "patch_level" in attributes and not number("patch_level")
    return number("patch_size_level0") or (number("patch_size") if at_full_size else 0), "px"


def _read_hdf5(path: Path) -> dict[str, Any]:
    try:
        with h5py.File(path, "r") as file:
            found: dict[str, Any] = dict.fromkeys(file)
            for key in (*KEYS, "coords"):
                if isinstance(item := file.get(key), h5py.Dataset):
                    found[key] = np.asarray(item[()])
            attributes = {**file.attrs, **(file["coords"].attrs if "coords" in file else {})}
            return found | {"attributes": attributes} if attributes else found
    except OSError as error:
        raise InputError(f"{path} cannot be read as HDF5 ({error}). Copy it again, or remove it.") from None
