"""Which files an extraction takes, with their labels and groups."""

import time
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.errors import InputError
from ..core.files import safe_name
from ..core.settings.base import flag
from ..core.settings.extraction import ExtractSettings
from ..core.settings.jobs import ScheduleSettings
from ..store.exchange.remembered import KEY, earlier_label, read_as_before
from ..store.feature_store import FeatureStore
from ..store.format.dataset import Dataset
from ..store.labels.corrections import keep_annotations
from ..store.patients.codes import marker_columns
from ..store.patients.groups import group_numbers
from ..store.patients.marking import Marked, recall_patients
from ..store.patients.record import Record
from ..store.sources.layouts import Earlier
from ..store.sources.listing import Listing
from ..store.sources.read import list_source
from ..store.tabular.spelling import fold_name, heading

GROUPING = ("group_pattern", "group_column", "group_within_class")
LAYOUT = ("layout", "unlabelled")


def dataset_name(settings: ExtractSettings) -> str:
    data = settings.data.absolute() if settings.data.name not in ("", "..") else settings.data.resolve()
    return settings.name or (data.name if data.is_dir() else data.stem).replace("@", "_")


def grouping(settings: ExtractSettings) -> dict[str, Any]:
    """How groups were asked for, which a dataset remembers."""
    asked = {name: value for name in GROUPING if (value := getattr(settings, name))}
    if settings.names_mark_no_patient:
        del asked["group_pattern"]
    return asked and asked | {"folder": settings.data.is_dir()}


def take_in(
    settings: ExtractSettings, store: FeatureStore, before: Dataset | None
) -> tuple[ExtractSettings, Listing]:
    """The listing, and the settings that made it.

    A dataset keeps its way of grouping and its label column unless others are given: forgetting a flag must
    not cause a leak, or change the labels.
    """
    about = before.about if before else {}
    kept = _earlier_grouping(settings, about.get("grouping", {}))
    ignored = Record.of(about).told(settings.ignore_column, None, settings.group_column).ignored_columns
    if settings.data.is_dir() and not settings.model_fields_set & set(LAYOUT):
        kept |= about.get("layout", {})
    settings = settings.model_copy(update=kept | {"ignore_column": ignored})
    skip = [Path(store.url)] if store.storage.local else []
    if out := getattr(settings, "out", None):
        skip.append(out)
    lenient, names = isinstance(settings, ScheduleSettings), _earlier_names(before)
    label = earlier_label(settings, before)
    settings, listing = read_as_before(
        settings, label, lambda own: (own, list_source(own, skip=skip, lenient=lenient, earlier=names))
    )
    if settings.label_column:
        kept |= label
        listing.about[KEY] = {"label_column": [settings.label_column]}
    if settings.data.is_dir() and (
        layout := {name: value for name in LAYOUT if (value := getattr(settings, name))}
    ):
        listing.about["layout"] = layout
    if kept:
        flags = " ".join(
            flag(name) + ("" if value is True else f" '{value}'") for name, value in kept.items()
        )
        listing.notes.append(f"Read as before, with {flags}. Pass --replace to start afresh.")
    if isinstance(settings, ScheduleSettings):
        _require_mounted(listing, before)
        _leave_unsettled(listing, settings.settle)
    return settings, listing


def _earlier_names(before: Dataset | None) -> Earlier:
    """The classes and groups that a dataset has taken from the names of its folders."""
    if not before:
        return Earlier()
    rows = before.rows.assign(folder=before.rows["path"].str.replace(r"[^/]*$", "", regex=True))

    def among_folders(column: str) -> frozenset[str]:
        pairs = rows[[column, "folder"]].drop_duplicates().to_numpy().tolist()
        return frozenset(
            fold_name(name)
            for name, folder in pairs
            if name and fold_name(name) in fold_name(folder).split("/")
        )

    return Earlier(among_folders("label"), among_folders("group"), "annotations" in before.about)


def _earlier_grouping(settings: ExtractSettings, earlier: dict[str, Any]) -> dict[str, Any]:
    """Those of a dataset's earlier flags for groups that the settings do not take the place of."""
    given = settings.model_fields_set - ({"group_pattern"} if settings.names_mark_no_patient else set())
    if "group_column" in earlier and settings.data.is_dir() and not settings.manifest:
        return {}
    if earlier.get("folder") != settings.data.is_dir() or given & {"group_pattern", "group_column"}:
        return {}
    if settings.names_mark_no_patient and "group_pattern" in earlier:
        return {}
    if heading(earlier.get("group_column", "")) in map(heading, settings.ignore_column):
        return {}
    return {name: earlier[name] for name in GROUPING if name in earlier.keys() - given}


def known_patients(
    settings: ExtractSettings,
    store: FeatureStore,
    listing: Listing,
    rows: pd.DataFrame,
    before: Dataset | None,
) -> Marked:
    """The rows of a listing with their corrections, and all that is known so far of their patients."""
    rows, listing.about, notes = keep_annotations(store, before, rows, listing.about, settings, listing.roles)
    listing.notes += notes
    return recall_patients(
        store,
        rows,
        before,
        group_kind=listing.group_kind,
        settings=settings,
        patient_columns=listing.patient_columns,
    )


def _require_mounted(listing: Listing, before: Dataset | None) -> None:
    """A dropped mount below the data leaves an empty folder, which must not pass for deleted images."""
    for folder in listing.passed_over.get("empty folder", []):
        if before and (count := before.rows["path"].str.startswith(folder).sum()):
            raise InputError(
                f"{listing.root / folder} held {count:,} images and is now empty. Is its drive mounted? "
                "If they were deleted on purpose, delete the folder too."
            )


def _leave_unsettled(listing: Listing, seconds: float) -> None:
    def changing(file: str) -> bool:
        try:
            status = Path(file).stat()
        except OSError:
            return False
        return min(abs(time.time() - moment) for moment in (status.st_mtime, status.st_ctime)) < seconds

    unsettled = listing.rows["file"].map(changing).astype(bool)
    if unsettled.any():
        listing.passed_over["still being copied"] = listing.rows["path"][unsettled].unique().tolist()
        listing.rows = listing.rows[~unsettled].reset_index(drop=True)


def preview(settings: ExtractSettings, listing: Listing, name: str, before: Dataset | None) -> None:
    """Draw the slides with their tiles, or a few regions of each class, so that wrong places show at once."""
    folder = getattr(settings, "out", None) or Path("fusebank-results", safe_name(name))
    if "tile" in listing.rows:
        from .slides.preview import preview_slides

        preview_slides(listing, settings, folder, before)
    elif (listing.rows["box"] != "").any():
        from .images.contact_sheet import contact_sheet

        contact_sheet(listing, folder / "regions.png", bit_depth=settings.bit_depth)
        listing.notes.append(f"A contact sheet of some regions is in {folder / 'regions.png'}.")


def class_counts(rows: pd.DataFrame) -> dict[str, dict[str, int]]:
    """For each label, its rows and the groups that were given or found for them."""
    grouped = rows[["group", *marker_columns(rows)]].ne("").any(axis=1)
    groups = pd.Series(group_numbers(rows, copies=False), rows.index).where(grouped)
    return {
        str(label): {"rows": len(part), "groups": part.nunique()}
        for label, part in groups.groupby(rows["label"])
    }
