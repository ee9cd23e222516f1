"""The one way in for a user's images: a folder, a manifest, annotation files or a single picture."""

import stat
from collections.abc import Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.files import status_of
from ...core.settings.base import flag
from ...core.settings.sources import SourceSettings
from ..labels.side_tables import join_side_tables
from ..tabular.file_kinds import PICTURES, SLIDES, extension, why_unsupported
from ..tabular.sheets import TABLES
from ..tabular.spelling import tidy_ids, tidy_labels
from .annotations.source import list_annotated_folder, list_annotation_file
from .folders import find_pictures, list_folder
from .group_patterns import MISSED, groups_by_pattern, within_class
from .layouts import Earlier
from .listing import UNUSED, Listing, text_rows
from .manifests import list_manifest

_FOR_TABLES = ("path_column", "label_column", "group_column", "site_column", "clinical")


def list_source(
    settings: SourceSettings,
    *,
    skip: Sequence[Path] = (),
    lenient: bool = False,
    earlier: Earlier | None = None,
) -> Listing:
    """The images in `settings.data` with their labels, groups and split.

    The folders in `skip` are passed over. With `lenient`, a file that misses the group pattern is held
    out of comparisons instead of being an error. `earlier` is given where the listing is for a dataset: its
    folders are then read as before, and never by a guess between two readings.
    """
    if settings.pattern and settings.group_column:
        raise InputError("Give --group-pattern or --group-column, not both.")
    listing = _list_any(settings, skip, earlier)
    rows = listing.rows = listing.rows.sort_values(["path", "box"], ignore_index=True)
    paths, labels, groups = rows["path"].tolist(), tidy_labels(rows["label"].tolist()), rows["group"].tolist()
    if settings.pattern:
        if any(groups):
            listing.notes.append(f"--group-pattern takes the place of the groups that {settings.data} gives.")
            if not settings.data.is_dir():
                # The search for patients still keeps them whole, if the pattern would divide real ones.
                rows[f"{UNUSED}the table's {listing.group_kind}s"] = rows["group"]
        groups = groups_by_pattern(paths, settings.pattern, lenient=lenient)
        rows["held_out"] = ["" if group else MISSED for group in groups]
        listing.group_kind = "group"
    groups = tidy_ids(groups)
    if settings.group_within_class and not listing.group_kind:
        raise InputError(
            f"--group-within-class needs groups, and {settings.data} gives none. Add --group-pattern."
        )
    rows["label"] = labels
    rows["group"] = within_class(labels, groups) if settings.group_within_class else groups
    listing.notes += _gaps(listing)
    return listing


def _list_any(settings: SourceSettings, skip: Sequence[Path], earlier: Earlier | None) -> Listing:
    data, is_folder = settings.data, stat.S_ISDIR(status_of(settings.data).st_mode)
    if settings.layout and not is_folder:
        raise InputError(f"--layout is for folders, and {data} is not one.")
    found = find_pictures(data.absolute(), settings, skip) if is_folder else None
    if (
        annotated := list_annotated_folder(found, settings, skip, earlier)
        if found
        else list_annotation_file(settings, skip)
    ):
        return annotated
    if settings.boxes_on:
        raise InputError(f"--boxes-on is for annotation files, and {data} is not one.")
    if not is_folder and extension(data.name) in TABLES:
        return list_manifest(settings)
    if not is_folder and extension(data.name) not in PICTURES | SLIDES:
        kinds = "not a folder, a picture, a manifest (CSV, TSV, Parquet, xlsx) or an annotation file"
        raise InputError(f"{data} is {why_unsupported(data.name) or kinds}.")
    _refuse_flags(settings, ("image_root", "crop"), "Name the manifest as DATA.")
    if found:
        listing = list_folder(found, settings, earlier)
    else:
        rows = text_rows({"file": [str(data.absolute())], "path": [data.name]})
        listing = Listing(data.absolute().parent, rows)
    if settings.manifest:
        join_side_tables(listing, settings)
    else:
        _refuse_flags(settings, _FOR_TABLES, "Name the table as DATA, or add it with --manifest.")
    return listing


def _refuse_flags(settings: SourceSettings, names: Sequence[str], cure: str) -> None:
    for name in names:
        if getattr(settings, name):
            raise InputError(f"{flag(name)} is for manifests, and {settings.data} is not one. {cure}")


def _gaps(listing: Listing) -> list[str]:
    """Sentences on the rows that lack what the others have."""
    notes: list[str] = []
    rows = listing.rows[(listing.rows["held_out"] == "") & ~listing.rows["path"].isin(listing.outlines)]
    for column in ("label", "group", "split"):
        lacking = rows.loc[rows[column] == "", "path"]
        if 0 < len(lacking) < len(rows):
            notes.append(
                f"{len(lacking):,} of {len(rows):,} images have no {column}, such as {lacking.iloc[0]}."
            )
    return notes
