"""Reading features made elsewhere, with their manifests, without storing them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError, some
from ...core.settings.sources import ColumnSettings
from ..format.dataset import CLINICAL, Dataset, table
from ..labels.earlier import NUMBERED
from ..labels.side_tables import add_known, overlay
from ..patients.candidates import COLUMN
from ..patients.record import Record
from ..sources.group_patterns import groups_by_pattern, within_class
from ..sources.listing import UNUSED
from ..tabular.joining import join_all
from ..tabular.roles import Roles, read_roles, read_side_tables
from ..tabular.spelling import heading, tidy_ids
from ..tabular.table import Table
from .column_names import column_places
from .exported import FEATURES, Export
from .feature_columns import Source, ViewPart
from .imported import imported_identity
from .incoming_rows import Incoming, identify_rows
from .lineup import line_up
from .lookalikes import check_unclaimed, leave_out_lookalikes
from .opening import open_sources
from .remembered import with_remembered_columns


def read_features(
    paths: Sequence[Path], settings: ColumnSettings, *, tiles: bool = True, before: Dataset | None = None
) -> Incoming:
    """Read files and folders of features with their manifests. Without `tiles`, each slide is averaged.

    `before` is the dataset that they are to follow, whose choice of columns still holds.
    """
    notes: list[str] = []
    widest = with_remembered_columns(settings, before)
    manifests = read_side_tables(widest)
    sources = open_sources([Path(path) for path in paths], manifests, widest, notes)
    present = {c.heading for one in [*manifests, *(source.table for source in sources)] for c in one.columns}
    present |= {heading(name) for source in sources for part in source.parts for name in part.file.header}
    settings = with_remembered_columns(settings, before, present)
    joined, names, waiting = line_up(sources, manifests, settings, notes)
    export = next((source for source in sources if isinstance(source, Export)), None)
    rows, kind = _known_rows(joined, names, sources, export)
    add_known(joined, rows, kind)
    join_all(joined, waiting, settings)
    if settings.path_column and not joined.named(settings.path_column):
        raise joined.lacks(settings.path_column, "--path-column")
    roles = read_roles(joined, settings)
    markers = Record.of(before.about if before else {}).markers.values()
    known_ids = {heading(marker["key"]) for marker in markers if marker["source"] == COLUMN}
    for source in sources:
        if source.mixed:
            leave_out_lookalikes(source, joined, roles, settings, known_ids)
    rows, kind = overlay(rows, kind, roles, settings)
    rows, kind = _grouped_by_names(rows, kind, roles, settings, None if export else before)
    labelled = bool((rows["label"] != "").any())
    check_unclaimed(sources, joined, settings, labelled=labelled)
    joined.check()

    parts = [(source, part) for source in sources for part in source.parts if part.features]
    unnamed = [one for one in parts if one[1].view == CLINICAL.removesuffix(":")]
    if unnamed and len(parts) > 1 and rows.columns.str.startswith(CLINICAL).any():
        # The view `clinical` is made of the named columns, so a file of that name gives no features.
        parts = [one for one in parts if one is not unnamed[0]]
        left = some(unnamed[0][1].headings or ["its other columns"], 10)
        notes.append(f"Not stored, as --clinical does not name them: {left}.")
    if not parts:
        raise InputError(
            " ".join(
                ["The sources have no columns of features.", *map(str, joined.describe()), *joined.notes]
            )
        )
    for source, part in parts:
        _order_as_before(part, before)
        origin = next(origin for origin in joined.origins if origin.path == source.path)
        origin.features += len(part.features) if source.mixed else 0
    matrices = {part.view: _finite(part, source.order, names) for source, part in parts}
    found = Incoming(
        rows,
        matrices,
        {view: imported_identity(view, _blocks(view, matrix, export)) for view, matrix in matrices.items()},
        {part.view: part.headings for _, part in parts},
        settings,
        kind,
        roles.patient_columns,
        roles.about,
        joined.describe(),
        notes + joined.notes + _label_notes(rows),
        export=export,
    )
    identify_rows(found, sources, parts, tiles=tiles)
    return found


def _known_rows(
    joined: Table, names: list[str], sources: list[Source], export: Export | None
) -> tuple[pd.DataFrame, str]:
    """What is known of the rows before any column is read, and the kind of their groups."""
    for other in sources:
        if isinstance(other, Export) and other is not export:
            other.show_columns(joined)
    if export:
        return export.rows.iloc[export.order].reset_index(drop=True), export.group_kind
    given = next(
        (column.cells for column in joined.columns if column.key_only and column.name == "path"), names
    )
    rows = table({"path": [path or name for path, name in zip(given, names, strict=True)]})
    for source in sources:
        if slides := source.parts[0].slides if source.parts else None:
            return rows.assign(slide=[slides[row].path.stem for row in source.order]), ""
    return rows, ""


def _grouped_by_names(
    rows: pd.DataFrame, kind: str, roles: Roles, settings: ColumnSettings, before: Dataset | None
) -> tuple[pd.DataFrame, str]:
    """The rows after --group-pattern, given or remembered, and --group-within-class."""
    if settings.pattern and settings.group_column:
        raise InputError("Give --group-pattern or --group-column, not both.")
    pattern = settings.pattern
    if before and not settings.group_pattern and kind in ("", "slide"):
        pattern = Record.of(before.about).pattern
    if pattern:
        if kind in ("patient", "case"):
            roles.patient_columns.append(name := UNUSED + roles.about.get("group_column", kind))
            rows = rows.assign(**{name: rows["group"]})
        names = rows["path"].mask(rows["path"].str.fullmatch(NUMBERED) & (rows["slide"] != ""), rows["slide"])
        try:
            groups = groups_by_pattern(names.tolist(), pattern, lenient=False)
        except InputError as error:
            if settings.pattern:
                raise
            cure = "The dataset remembers that pattern: give another, or pass --replace to start afresh."
            raise InputError(f"{error} {cure}") from None
        rows, kind = rows.assign(group=tidy_ids(groups)), "group"
    if settings.group_within_class:
        if not kind:
            raise InputError(
                "--group-within-class needs groups, and the sources give none. Add --group-pattern."
            )
        rows = rows.assign(group=within_class(rows["label"].tolist(), rows["group"].tolist()))
    return rows, kind


def _order_as_before(part: ViewPart, before: Dataset | None) -> None:
    """Columns that were only saved in another order must give the same rows."""
    wanted = before.views.get(part.view, {}).get("columns") if before else None
    if (
        wanted
        and (have := part.headings)
        and len(have) == len(wanted)
        and (places := column_places(have, wanted))
    ):
        part.features = [part.features[place] for place in places]


def _blocks(view: str, matrix: Matrix, export: Export | None) -> list[int]:
    identities = export.bundle.provenance.get("identities", {}) if export else {}
    blocks = identities.get(FEATURES + view, {}).get("blocks", [])
    return blocks if sum(blocks) == matrix.shape[1] else [matrix.shape[1]]


def _finite(part: ViewPart, order: Indices, names: list[str]) -> Matrix:
    file = part.file
    matrix = np.ascontiguousarray(file.numbers[np.ix_(order, np.array(part.features))])
    if not len(faulty := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
        return matrix
    if part.slides:
        files = some((part.slides[order[row]].path.name for row in faulty), 10)
        raise InputError(
            f"In {file.path}, these have NaN or infinity: {files}. Extract them again, or remove them."
        )
    first = faulty[0]
    place = part.features[int(np.isfinite(matrix[first]).argmin())]
    rows = [(f"row {order[row] + 1}", names[row]) for row in faulty]
    where = some((a if a == b else f"{a} ({b})" for a, b in rows), 10)
    raise InputError(
        f"{file.path} has NaN, infinity or text in {where}. "
        f'The first is "{file.text(place)[order[first]]}" in {file.title(place)}. Mend or remove those rows. '
        "If the column is a clinical fact, name it with --clinical, which allows gaps."
    )


def _label_notes(rows: pd.DataFrame) -> list[str]:
    if not len(unlabelled := rows["path"][rows["label"] == ""]):
        return []
    if len(unlabelled) < len(rows):
        return [f"{len(unlabelled):,} rows have no label: {some(unlabelled)}."]
    return ["The rows have no labels. To compare them, name a --manifest or a --label-column that has some."]
