"""New data, read as a model's training data was: images, slides, imported features or a stored dataset."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError, some
from ...core.files import status_of
from ...core.settings.prediction import PredictSettings
from ...evaluation.saved.predictor import SavedModel
from ...evaluation.units.stream import batches_of
from ...store.exchange.incoming import read_features
from ...store.exchange.remembered import KEY, earlier_label, read_as_before
from ...store.feature_store import FeatureStore
from ...store.format.dataset import Dataset, is_readable, table
from ...store.patients.candidates import with_markers
from ...store.sources.annotations.tiles import label_tiles
from ...store.sources.read import list_source
from .imported_views import imported_views

if TYPE_CHECKING:
    from ...extractors.plans import Models

BYTES_AT_ONCE = 512 << 20
"""Of features. The processes that decode images start again for each batch, so a batch is large."""
GROUPING = ("group_pattern", "group_column", "group_within_class")

Batch: TypeAlias = tuple[Indices, dict[str, Matrix]]
"""Row numbers, and those rows of each of the model's views."""
Value = TypeVar("Value")


@dataclass
class NewData:
    rows: pd.DataFrame
    """As in a dataset, with `file` for images, and the model's markers of patients.
    Going through the batches fills in `error`."""
    group_kind: str
    batches: Callable[[Indices], Iterator[Batch]]
    """Takes each row's bag, and gives every usable row once, with a bag's rows together where it can."""
    notes: list[str] = field(default_factory=list)
    root: Path = Path()
    computed: int = 0


def read_new_data(
    model: SavedModel, settings: PredictSettings, skip: Sequence[Path] = (), *, models: "Models | None" = None
) -> NewData:
    """What `settings.data` names. No feature is computed or read until the batches are gone through."""
    if settings.crop and model.reading.crop not in (None, settings.crop):
        raise InputError(f"The model was trained with --crop {model.reading.crop}. Leave --crop out.")
    data = _read(model, settings, skip, models)
    data.rows = with_markers(data.rows, model.trained_on.markers)
    return data


def _read(
    model: SavedModel, settings: PredictSettings, skip: Sequence[Path], models: "Models | None"
) -> NewData:
    store, name = FeatureStore(settings.store), str(settings.data)
    if not settings.data.exists() and name.partition("@")[0] in _dataset_names(store):
        return _from_store(model, store, name)
    status_of(settings.data)
    settings = settings.model_copy(update={"clinical": model.reading.clinical})
    if model.reading.imported or not all(view["spec"] for view in model.views.values()):
        return _from_feature_files(model, settings)
    return _images(model, settings, [settings.results, *skip], models)


def _dataset_names(store: FeatureStore) -> list[str]:
    """The list is empty where there is no store, since predicting needs none."""
    try:
        return [dataset["name"] for dataset in store.ls()]
    except InputError:
        return []


def _as_trained(
    model: SavedModel, settings: PredictSettings, notes: list[str], read: Callable[[PredictSettings], Value]
) -> Value:
    """Read with the training data's --crop, label column and way of finding patients, where they fit.

    Cells that are cut out already have no points to crop around, and another table has other headings.
    """
    kept: dict[str, Any] = {"crop": model.reading.crop} if model.reading.crop and not settings.crop else {}
    if not any(getattr(settings, name) for name in GROUPING):
        kept |= {name: value for name, value in model.reading.grouping.items() if name in GROUPING}
    if model.reading.ignored_columns and not settings.ignore_column:
        kept["ignore_column"] = model.reading.ignored_columns
    label = earlier_label(settings, _trained_dataset(model))
    used, data = read_as_before(settings, kept | label, lambda own: (own, read(own)))
    if label and used.label_column:
        notes.append(f'The labels were taken from the column "{used.label_column}", as in training.')
    return data


def _trained_dataset(model: SavedModel) -> Dataset:
    """Stands for the training data. Its columns keep their roles, and no feature is dropped as an id."""
    named = [heading for view in model.views.values() for heading in view.get("headings") or ()]
    return Dataset("", table({}), {}, {KEY: model.reading.columns | {"allow_column": named}})


def _images(
    model: SavedModel, settings: PredictSettings, skip: Sequence[Path], models: "Models | None"
) -> NewData:
    # Torch is slow to import, and imported features need none of it.
    from ...extractors.filling import with_failures, with_ids
    from ...extractors.on_demand import features_for
    from ...extractors.plans import Models
    from ...extractors.slides.tiling import tile_slides

    notes: list[str] = []
    listing = _as_trained(
        model, settings, notes, lambda own: list_source(own, skip=skip, lenient=not settings.pattern)
    )
    if listing.rows.empty:
        raise InputError(f"{settings.data} holds no images.")
    tile_slides(listing, settings, model.reading.tiles, trained=True)
    label_tiles(listing)
    models = models or Models()

    def read(chosen: Indices) -> Batch:
        rows = data.rows.iloc[chosen]
        features, failed, computed = (
            features_for(model.views, rows, settings, models=models) if model.views else ({}, {}, 0)
        )
        errors = with_failures(rows, failed)["error"]
        data.rows.loc[errors.index, "error"], data.computed = errors, data.computed + computed
        good = (errors == "").to_numpy()
        return chosen[good], {name: matrix[good] for name, matrix in features.items()}

    notes += [f"Passed over, {reason}: {len(paths):,}." for reason, paths in listing.passed_over.items()]
    rows = with_ids(listing.rows).reset_index(drop=True)
    data = NewData(
        rows, listing.group_kind, lambda bags: map(read, _by_bag(model, rows, bags)), notes, listing.root
    )
    return data


def _from_feature_files(model: SavedModel, settings: PredictSettings) -> NewData:
    sources, tiles = [settings.data, *settings.features], bool(model.reading.tiles)
    before, notes = _trained_dataset(model), list[str]()
    try:
        incoming = _as_trained(
            model, settings, notes, lambda own: read_features(sources, own, tiles=tiles, before=before)
        )
    except InputError as error:
        raise InputError(f"The model takes imported features, and they could not be read. {error}") from None
    if tiles and not incoming.slides and incoming.rows["slide"].is_unique:
        raise InputError(
            f"The model was trained on the tiles of slides, and {settings.data} gives one row a slide. Name "
            "a folder with each slide's tiles, and the same tiles in every view."
        )
    notes += incoming.notes
    views = imported_views(model, incoming.widths, incoming.columns, str(settings.data), notes)
    numbers = np.arange(len(incoming.rows))

    def batches(bags: Indices) -> Iterator[Batch]:
        for span, matrices in incoming.batches():
            yield numbers[span], {name: view.ordered(matrices[view.source]) for name, view in views.items()}

    return NewData(incoming.rows.reset_index(drop=True), incoming.group_kind, batches, notes)


def _from_store(model: SavedModel, store: FeatureStore, name: str) -> NewData:
    dataset, notes = store.dataset(name), []
    hashes = {key: view["hash"] for key, view in dataset.views.items()}
    computed = {key: view["hash"] for key, view in model.views.items() if view["spec"]}
    if lacking := [key for key, hash in computed.items() if hash not in hashes.values()]:
        raise InputError(
            f"{dataset.name} has no view made exactly as the model's {some(lacking)}. Name its images "
            "instead of the dataset."
        )
    for key, trained in (("crop", model.reading.crop), ("tiles", model.reading.tiles)):
        if trained and (own := dataset.about.get(key)) and _scale(own) != _scale(trained):
            raise InputError(
                f"{dataset.name} was cut into other squares or tiles than the model's training data. Name "
                "its manifest or slides instead of the dataset."
            )
    offered = {key: view for key, view in dataset.views.items() if not view.get("spec")}
    widths = {key: sum(store.view(view["hash"]).blocks) for key, view in offered.items()}
    views = imported_views(
        model, widths, {key: view.get("columns") for key, view in offered.items()}, name, notes
    )
    if views and bool(dataset.about.get("tiles")) and not model.reading.tiles:
        raise InputError(
            f"{dataset.name} holds tiles, and the model was trained on their means. Name the folder of "
            "features instead of the dataset."
        )

    def read(chosen: Indices) -> Batch:
        ids = dataset.rows["id"].iloc[chosen]
        return chosen, {key: store.view(hash).read(ids) for key, hash in computed.items()} | {
            key: view.ordered(store.view(hashes[view.source]).read(ids)) for key, view in views.items()
        }

    kind = dataset.about.get("group_kind") or ""
    return NewData(dataset.rows, kind, lambda bags: map(read, _by_bag(model, dataset.rows, bags)), notes)


def _scale(cut: int | dict[str, Any]) -> Any:
    return (cut.get("mpp"), cut.get("tile")) if isinstance(cut, dict) else cut


def _by_bag(model: SavedModel, rows: pd.DataFrame, bags: Indices) -> Iterator[Indices]:
    """The numbers of the rows that have no error yet, in batches of whole bags."""
    usable = np.flatnonzero(is_readable(rows))
    order, sizes = usable[np.argsort(bags[usable], kind="stable")], np.bincount(bags[usable])
    edges, columns = np.r_[0, sizes.cumsum()], sum(view["stored_columns"] for view in model.views.values())
    for first, last in batches_of(sizes, columns, BYTES_AT_ONCE):
        yield order[edges[first] : edges[last]]
