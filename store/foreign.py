"""Features made elsewhere: a matrix for each view, and perhaps a manifest for the labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.arrays import Indices, Matrix
from ..core.errors import InputError, some
from .columns import ROW_NAMES, Manifest
from .feature_columns import Part, class_like, divide, leave_out_lookalikes
from .file_kinds import extension, is_system
from .listing import text_rows
from .manifests import Entry, distinct
from .matching import match_names, portable
from .matrices import MATRICES, Grid, read_grid
from .sheets import reading
from .slide_features import SLIDE_FILES, read_slides
from .spelling import tidy_labels

ABOUT = ("label", "group", "split")


@dataclass
class Foreign:
    views: dict[str, Matrix]
    """float32 and finite, row for row."""
    rows: pd.DataFrame
    """`path`, `label`, `group` and `split` as text. `path` is unique and never absolute."""
    group_kind: str
    notes: list[str]


@dataclass
class _Roster:
    """The table whose rows the others are matched to."""

    source: Path
    count: int
    names: list[str] | None
    about: dict[str, list[str]]
    group_kind: str = ""


def read_foreign(
    sources: Sequence[Path],
    *,
    manifest: Path | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
) -> Foreign:
    """Read the views and line their rows up, by name where there are names and else by position."""
    notes: list[str] = []
    flags = {"path": path_column, "label": label_column, "group": group_column}
    grids = _grids(sources, manifest, notes)
    parts = [
        divide(view, grid, path=path_column, label=label_column, group=group_column) for view, grid in grids
    ]
    for part in parts:
        part.names = part.names and portable(part.names)
    # A flag that the matrices have answered is not asked of the manifest, unless it has that column too.
    answered = {name for part in parts for name in part.about} | {"path" for part in parts if part.names}
    if manifest:
        roster = _from_manifest(manifest, parts, flags, answered, notes)
    else:
        for name, given in flags.items():
            if given and name not in answered:
                has = some(parts[0].grid.header, 10) or "no header"
                raise InputError(
                    f'--{name}-column: no source has a column "{given}". {grids[0][1].path} has: {has}.'
                )
        first = min(parts, key=lambda part: (not part.names, part.names_are_index))
        roster = _Roster(first.grid.path, len(first), first.names, {})

    orders = [_order(part, roster, notes) for part in parts]
    kept = np.flatnonzero(np.min(orders, axis=0) >= 0)
    if not len(kept):
        raise InputError("No row is in all of the sources. Import them one at a time.")
    orders = [order[kept] for order in orders]
    rows = _described(roster, kept, parts, orders)
    for part, order in zip(parts, orders, strict=True):
        leave_out_lookalikes(part, order, rows)
    _check_unclaimed(parts, orders, labelled=any(rows["label"]))
    views = {p.view: _finite(p, order, rows) for p, order in zip(parts, orders, strict=True) if p.features}
    notes += [f"Not features in {p.grid.path.name}: {some(p.left_out, 20)}." for p in parts if p.left_out]
    if not views:
        raise InputError(" ".join(["The sources have no columns of features.", *notes]))
    if not any(rows["label"]):
        notes.append("The rows have no labels. To compare, import them with --manifest or --label-column.")
    kind = next((table.group_kind for table in (roster, *parts) if table.group_kind), "")
    return Foreign(views, rows, kind if any(rows["group"]) else "", notes)


def _grids(sources: Sequence[Path], manifest: Path | None, notes: list[str]) -> list[tuple[str, Grid]]:
    slides: dict[Path, list[Path]] = defaultdict(list)
    grids: list[Grid] = []
    for source in sources:
        with reading(source):
            source.stat()
            files = (
                sorted(f for f in source.iterdir() if not is_system(f.name)) if source.is_dir() else [source]
            )
        usable = [file for file in files if extension(file.name) in MATRICES | SLIDE_FILES]
        if not usable:
            raise InputError(f"{source} is not, and does not hold, a CSV, TSV, Parquet, .npy or HDF5 file.")
        # Tables beside slides are the extractor's logs.
        usable = [file for file in usable if extension(file.name) in SLIDE_FILES] or usable
        if others := sorted(set(files) - {*usable, manifest}):
            notes.append(f"Passed over in {source}: {some(file.name for file in others)}.")
        for file in usable:
            if extension(file.name) in SLIDE_FILES:
                slides[file.absolute().parent].append(file)
            elif not manifest or file.resolve() != manifest.resolve():
                grids.append(read_grid(file))
    named = [(grid.path.stem, grid) for grid in grids]
    named += [(folder.resolve().name, read_slides(folder, files)) for folder, files in slides.items()]
    views: dict[str, tuple[str, Grid]] = {}
    for name, grid in named:
        view = re.sub(r"[^\w.+-]+", "_", name).strip(".") or "features"
        if (other := views.setdefault(view.casefold(), (view, grid))[1]) is not grid:
            raise InputError(f'{other.path} and {grid.path} would both be the view "{view}". Rename one.')
    if not views:
        raise InputError("Name at least one file or folder of features besides the manifest.")
    return list(views.values())


def _from_manifest(
    path: Path, parts: list[Part], flags: dict[str, str | None], answered: set[str], notes: list[str]
) -> _Roster:
    manifest = Manifest(path, ROW_NAMES, list(flags.values()))
    given = {
        name: None if name in answered and not manifest.has(column or "") else column
        for name, column in flags.items()
    }
    groups, kind = manifest.groups(given["group"])
    about = {"label": manifest.labels(given["label"]), "group": groups, "split": manifest.splits()}
    if flags["label"] and not given["label"]:
        del about["label"]
    if flags["group"] and not given["group"]:
        del about["group"]
        kind = ""
    choices = [None] if given["path"] else [(rank,) for rank in ROW_NAMES]
    places = [manifest.find(names or (), given["path"], "--path-column") for names in choices]
    columns = [portable(manifest.take(place)) for place in places if place is not None]
    manifest.check_shape()
    named = next((part for part in parts if part.names and not part.names_are_index), None)
    if named and named.names:
        if not columns:
            raise manifest.lacks("path", "--path-column")
        offered = named.names
        names = max(columns, key=lambda cells: np.sum(match_names(list(dict.fromkeys(cells)), offered) >= 0))
        rows = [
            Entry(n, name, "", {k: v[n] for k, v in about.items()}) for n, name in enumerate(names) if name
        ]
        entries = distinct(rows, manifest)
        names, about = [e.path for e in entries], {k: [e.about[k] for e in entries] for k in about}
    else:
        names = columns[0] if columns else None
    manifest.problems.check()
    notes += manifest.notes
    if not any(about.get("label", [])) and "label" not in answered:
        raise manifest.lacks("label", "--label-column")
    return _Roster(path, len(manifest) if names is None else len(names), names, about, kind)


def _order(part: Part, roster: _Roster, notes: list[str]) -> Indices:
    """For each of the roster's rows, the row of `part`, or -1."""
    here, there = part.grid.path, roster.source
    if part.names and roster.names:
        order = match_names(roster.names, part.names)
        spare = [part.names[row] for row in np.setdiff1d(np.arange(len(part)), order)]
        absent = [roster.names[row] for row in np.flatnonzero(order < 0)]
        if not part.names_are_index or not (spare or absent):
            if len(spare) == len(part):
                raise InputError(
                    f"No name in {here} ({some(spare, 3)}) matches one in {there} ({some(absent, 3)}). "
                    "Choose the column of names with --path-column."
                )
            for names, has, lacks in ((spare, here, there), (absent, there, here)):
                if names:
                    notes.append(
                        f"Left out, being in {has.name} and not in {lacks.name}: {some(names, 200)}."
                    )
            return order
        if len(spare) < len(part) and part.names != [str(row) for row in range(len(part))]:
            raise InputError(
                f"The saved index of {here} matches only some of the names in {there}. "
                'If it holds names, call that column "id". If not, save the file without it.'
            )
    if len(part) != roster.count:
        header = "a header" if part.grid.header else "no header"
        raise InputError(
            f"{here} has {header} and {len(part):,} rows, and {there} has {roster.count:,}. Without names "
            'to match them by, they must have the same rows in the same order. Or give each a column "id".'
        )
    if here != there:
        notes.append(f"The rows of {here.name} are matched to those of {there.name} by position.")
    return np.arange(roster.count)


def _described(roster: _Roster, kept: Indices, parts: list[Part], orders: list[Indices]) -> pd.DataFrame:
    """The rows' names, labels, groups and splits. The manifest counts first, and matrices must agree."""
    names = pd.Series(roster.names or [""] * roster.count).iloc[kept]
    unclear = names.duplicated(keep=False) | (names == "")
    paths = [
        f"{name} row {n + 1}".strip() if u else name for n, name, u in zip(kept, names, unclear, strict=True)
    ]
    columns = {"path": paths}
    for name in ABOUT:
        cells = [roster.about[name][row] for row in kept] if name in roster.about else []
        source = roster.source
        for part, order in zip(parts, orders, strict=True):
            own = [part.about[name][row] for row in order] if name in part.about else []
            if not any(cells):
                cells, source = own, part.grid.path
            elif own and name == "label" and (row := _disagreement(cells, own)) is not None:
                raise InputError(
                    f'The labels disagree: {paths[row]} is "{cells[row]}" in {source} and "{own[row]}" in '
                    f"{part.grid.path}. Put the rows in one order, or remove the wrong column."
                )
        if cells:
            columns[name] = tidy_labels(cells)
    return text_rows(columns, ("path", *ABOUT))


def _disagreement(labels: list[str], others: list[str]) -> int | None:
    """The first row that shows `labels` to be neither `others`, nor other names for their classes."""
    pairs = [(row, a.casefold(), b.casefold()) for row, (a, b) in enumerate(zip(labels, others, strict=True))]
    pairs = [(row, a, b) for row, a, b in pairs if a and b]
    same_names = {a for _, a, _ in pairs} == {b for _, _, b in pairs}
    meaning: dict[str, str] = {}
    return next((row for row, a, b in pairs if a != (b if same_names else meaning.setdefault(b, a))), None)


def _check_unclaimed(parts: list[Part], orders: list[Indices], *, labelled: bool) -> None:
    """Stop at a column that looks like classes, unless the labels are known and it is only in one view."""
    suspects = [
        (part, order, place) for part, order in zip(parts, orders, strict=True) for place in class_like(part)
    ]
    if suspects and not labelled:
        part, _, place = suspects[0]
        position = place and place - part.grid.numbers.shape[1]
        raise InputError(
            f"No labels were given, and in {part.grid.path}, {part.grid.title(place)} looks like classes. "
            f"If it is, pass --label-column={position}. If it is a feature, give the labels with --manifest."
        )
    alike: dict[bytes, list[tuple[Part, int]]] = defaultdict(list)
    for part, order, place in suspects:
        alike[part.grid.numbers[order, place].tobytes()].append((part, place))
    for columns in alike.values():
        if len({part.view for part, _ in columns}) == len(parts) > 1:
            for part, place in columns:
                part.leave_out(place, "looks like classes and is the same in every view")


def _finite(part: Part, order: Indices, rows: pd.DataFrame) -> Matrix:
    matrix = np.ascontiguousarray(part.grid.numbers[np.ix_(order, part.features)])
    faulty = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if len(faulty):
        first = faulty[0]
        place = part.features[int(np.isfinite(matrix[first]).argmin())]
        names = [f"row {order[n] + 1}" for n in faulty]
        names = [a if a == b else f"{a} ({b})" for a, b in zip(names, rows["path"].iloc[faulty], strict=True)]
        raise InputError(
            f"{part.grid.path} has NaN, infinity or text in {some(names, 10)}. The first is "
            f'"{part.grid.text(place)[order[first]]}" in {part.grid.title(place)}. Mend or remove those rows.'
        )
    return matrix
