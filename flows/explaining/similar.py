"""The training images whose features lie nearest to those of new ones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError
from ...core.file_ids import FileHashes
from ...evaluation.saved.memory import file_codes
from ...evaluation.saved.predictor import SavedModel
from ...extractors.images.decode import UnreadableImage
from ...extractors.images.heat import fit_to_side
from ...extractors.images.reading import RowId, read_row
from ...report.explanation import Figure
from ...store.feature_store import FeatureStore
from ...store.format.dataset import is_readable
from ..prediction import bit_depth_of
from .folder import Folder

NEIGHBOURS = 4
MOST_ROWS = 100_000
ROWS_AT_ONCE = 2048
SIDE = 200


def model_columns(model: SavedModel, features: dict[str, Matrix]) -> Matrix:
    """The columns that the model takes, of all its views side by side."""
    return np.hstack([features[name][:, -view["columns"] :] for name, view in model.views.items()])


def similar_images(
    model: SavedModel,
    store: FeatureStore,
    ids: Sequence[str],
    features: Matrix,
    folder: Folder,
    notes: list[str],
) -> list[list[Figure]]:
    """For each id with its `model_columns`, the nearest training rows of other files."""
    try:
        rows = _training_rows(model, store, notes)
        nearest = _nearest(model, store, rows["id"], file_codes(pd.Series(ids, dtype="str")), features)
    except InputError as error:
        notes.append(f"No similar images are shown, as they need the training data in --store. {error}")
        return [[] for _ in ids]
    figures: dict[int, Figure] = {}
    for number in sorted({int(row) for own in nearest for row in own}, key=lambda row: rows["id"][row]):
        id, path, label = (str(rows[name][number]) for name in ("id", "path", "label"))
        figures[number] = Figure(_picture(model, id, f"training-{number + 1}", folder), label, path)
    if lacking := sum(not figure.picture for figure in figures.values()):
        notes.append(
            f"{lacking:,} similar training images are only named, as this machine has not got their files."
        )
    return [[figures[row] for row in own] for own in nearest]


def _training_rows(model: SavedModel, store: FeatureStore, notes: list[str]) -> pd.DataFrame:
    rows = store.dataset(model.trained_on.dataset).rows
    rows = rows[is_readable(rows) & (rows["label"] != "")].drop_duplicates("id")
    if model.trained_on.images:
        rows = rows[file_codes(rows["id"]).isin(model.trained_on.images.split())]
    if rows.empty:
        raise InputError(f"{model.trained_on.dataset} no longer holds any of it.")
    if len(rows) > MOST_ROWS:
        notes.append(f"Similar images were sought among {MOST_ROWS:,} of the {len(rows):,} training rows.")
        rows = rows.sample(MOST_ROWS, random_state=0).sort_index()
    return rows.reset_index(drop=True)


def _nearest(
    model: SavedModel, store: FeatureStore, ids: pd.Series, own_files: pd.Series, asking: Matrix
) -> list[Indices]:
    """By the cosine of standardised features. The training rows are read a block at a time."""

    def read(some: pd.Series) -> Matrix:
        return model_columns(
            model, {name: store.view(view["hash"]).read(some) for name, view in model.views.items()}
        )

    sample = read(ids.sample(min(len(ids), ROWS_AT_ONCE), random_state=0))
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    # A column that hardly varies in the training data must not outweigh the rest when it does.
    spread = np.maximum(spread, max(1e-3 * spread.mean(), 1e-12))

    def unit(rows: Matrix) -> Matrix:
        rows = ((rows - centre) / spread).clip(-10, 10)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)

    files = pd.factorize(pd.concat([own_files, file_codes(ids)]))[0]
    asking, best, cosines = unit(asking), np.empty((len(asking), 0), int), np.empty((len(asking), 0))
    for start in range(0, len(ids), ROWS_AT_ONCE):
        block = np.arange(start, min(start + ROWS_AT_ONCE, len(ids)))
        same_file = files[: len(asking), None] == files[len(asking) + block]
        cosines = np.hstack([cosines, np.where(same_file, -np.inf, asking @ unit(read(ids.iloc[block])).T)])
        best = np.hstack([best, np.broadcast_to(block, same_file.shape)])
        order = np.argsort(-cosines, axis=1, kind="stable")[:, :NEIGHBOURS]
        best, cosines = np.take_along_axis(best, order, 1), np.take_along_axis(cosines, order, 1)
    return [own[np.isfinite(near)] for own, near in zip(best, cosines, strict=True)]


def _picture(model: SavedModel, id: str, name: str, folder: Folder) -> str:
    if not (file := FileHashes().find(RowId.parse(id).file_id)):
        return ""
    try:
        return folder.picture(name, fit_to_side(read_row(str(file), id, bit_depth_of(model)), SIDE))
    except UnreadableImage:
        return ""
