"""Stage 1 from settings to a recorded dataset."""

import time
from dataclasses import dataclass, field, replace

import pandas as pd

from ..core.errors import DamageError, InputError, some
from ..core.settings.extraction import ExtractSettings
from ..extractors.computing import compute_views
from ..extractors.copies.in_datasets import copy_notes, with_copies_found
from ..extractors.filling import with_ids
from ..extractors.intake import class_counts, dataset_name, grouping, known_patients, preview, take_in
from ..extractors.slides.tiling import tile_slides
from ..extractors.specs import view_specs
from ..store.feature_store import FeatureStore
from ..store.format.dataset import Dataset, failed_rows, is_readable, readable_rows, table
from ..store.patients.codes import marker_columns
from ..store.patients.marking import Marked, require_one_reading, search_patients
from ..store.patients.stored import stored_features
from ..store.sources.annotations.tiles import label_tiles
from ..store.sources.listing import Listing

SYNTHETIC_MARKER = ".fusebank-synthetic"


@dataclass
class Extraction:
    """What an extraction did. The four counts are of files: `images` is the sum of the other three."""

    name: str
    version: str = ""
    """Empty where nothing was recorded, as after a dry run."""
    images: int = 0
    computed: int = 0
    cached: int = 0
    failed: int = 0
    rows: int = 0
    views: list[str] = field(default_factory=list)
    classes: dict[str, dict[str, int]] = field(default_factory=dict)
    """Each label's `rows` and its given or found `groups`. Unlabelled rows stand under the empty label."""
    splits: dict[str, int] = field(default_factory=dict)
    group_kind: str = ""
    failures: dict[str, str] = field(default_factory=dict)
    passed_over: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    roles: list[str] = field(default_factory=list)
    """What each column or folder level was taken for."""


def extract_dataset(settings: ExtractSettings) -> Extraction:
    started, store, name = time.perf_counter(), FeatureStore(settings.store), dataset_name(settings)
    before, parents = store.current(name, replace=settings.replace)
    settings, listing = take_in(settings, store, before)
    if listing.rows.empty:
        return _summary(Extraction(name), listing, listing.rows)
    if tiles := tile_slides(listing, settings, before.about.get("tiles") if before else None):
        unit = "patient" if listing.about.get("labelled_by") == "patient" else "slide"
        listing.about |= {"tiles": tiles, "labelled_by": unit}
    label_tiles(listing)
    if settings.dry_run:
        marked = search_patients(known_patients(settings, store, listing, listing.rows, before))
        _take_note(listing, marked)
        preview(settings, listing, name, before)
        return _summary(Extraction(name), listing, marked.rows)

    specs = view_specs(settings, before.views if before else {})
    rows = with_ids(listing.rows)
    if before:
        before.require_overlap(rows["id"])
    marked = known_patients(settings, store, listing, rows, before)
    marked = replace(marked, rows=_without_removed(marked.rows, listing, store, name))
    require_one_reading(marked)
    computed = compute_views(store, marked.rows, specs, settings, before)
    rows, entries, views = computed.rows, computed.entries, computed.views
    about = listing.about | computed.helpers | {"grouping": grouping(settings)}
    about["synthetic"] = (listing.root / SYNTHETIC_MARKER).exists()
    if settings.crop:
        about["crop"] = settings.crop
    dataset = Dataset(name, table(rows), entries, about, parents=parents)
    dataset = with_copies_found(store, dataset, before, settings.workers)
    rows = rows.assign(copies=dataset.rows["copies"].array)
    marked = search_patients(marked, stored_features(store, dataset, rows["id"]), rows)
    rows = marked.rows
    markers = {column: rows[column].array for column in marker_columns(rows)}
    dataset = store.commit(replace(dataset, rows=dataset.rows.assign(**markers), about=about | marked.about))
    if not all(view.holds(dataset.rows["id"][is_readable(dataset.rows)]).all() for view in views):
        raise DamageError(f"Features of {name} were removed while it was being extracted. Extract it again.")

    _take_note(listing, marked)
    listing.notes += computed.notes + _changes(before, dataset) + copy_notes(dataset)
    result = Extraction(name, dataset.version, views=list(entries), seconds=time.perf_counter() - started)
    result.computed = computed.files
    result = _summary(result, listing, rows)
    return replace(result, cached=result.images - result.computed - result.failed)


def _take_note(listing: Listing, marked: Marked) -> None:
    listing.group_kind = marked.group_kind or ("group" if marked.record.markers else "")
    listing.notes += marked.notes


def _without_removed(rows: pd.DataFrame, listing: Listing, store: FeatureStore, name: str) -> pd.DataFrame:
    """Without the images and the patients that were removed from the store."""
    removed = ~store.admit(name, rows)
    if removed.all():
        raise InputError("Every one of these images was taken out of the store with `fusebank store rm`.")
    if removed.any():
        listing.passed_over["removed from the store"] = rows["path"][removed].unique().tolist()
    return rows[~removed].reset_index(drop=True)


def _changes(before: Dataset | None, after: Dataset) -> list[str]:
    """What the dataset has lost since its last version, which a user may not have meant."""
    if not before:
        return []
    notes, kept = [], f"`fusebank store ls {after.name}` lists the earlier versions."
    if len(after.parents) > 1:
        notes.append(
            f"{after.name} had {len(after.parents)} versions side by side. This one follows them. {kept}"
        )
    if views := [view for view in before.views if view not in after.views]:
        notes.append(
            f"{after.name} no longer lists {some(views)}. The features stay in the store: "
            "name them again to use them."
        )
    if changed := [n for n, view in before.views.items() if after.views.get(n, view)["hash"] != view["hash"]]:
        notes.append(
            f"{some(changed)} changed since the last version, as its weights, its options or fusebank's way "
            "of computing it did. Compare again: models trained on the earlier version cannot use it."
        )
    gone = before.rows["path"][
        ~before.rows["id"].isin(after.rows["id"]) & ~before.rows["path"].isin(after.rows["path"])
    ]
    if len(gone):
        notes.append(
            f"{len(gone):,} rows of the last version are no longer in the data, such as {gone.iloc[0]}. "
            f"{kept}"
        )
    return notes


def _summary(result: Extraction, listing: Listing, rows: pd.DataFrame) -> Extraction:
    rows = rows if "error" in rows else rows.assign(error="")
    bad = failed_rows(rows)
    return replace(
        result,
        images=rows["file"].nunique(),
        failed=bad["file"].nunique(),
        rows=len(rows) - len(bad),
        classes=class_counts(readable_rows(rows)),
        splits={str(split): int(count) for split, count in rows["split"].value_counts().items() if split},
        group_kind=listing.group_kind,
        failures=dict(zip(bad["path"], bad["error"], strict=True)),
        passed_over={reason: len(paths) for reason, paths in listing.passed_over.items()},
        notes=listing.notes,
        roles=list(map(str, listing.roles)),
    )
