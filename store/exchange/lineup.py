"""Lining up the rows of an import's sources with each other and with its manifests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ...core.errors import InputError, some
from ...core.settings.sources import ColumnSettings
from ..tabular.headings import DESCRIBING, ID_HEADINGS, IDS, ROW_NAMES, kind_of
from ..tabular.joining import links
from ..tabular.names import match_names, portable
from ..tabular.roles import flagged_columns
from ..tabular.spelling import heading
from ..tabular.table import Column, Table
from .feature_columns import ROW_NAME, Source, are_private


@dataclass
class Roster:
    """The table whose rows the others are matched to."""

    table: Table
    names: list[str] | None
    are_private: bool = False


def line_up(
    sources: Sequence[Source], manifests: Sequence[Table], settings: ColumnSettings, notes: list[str]
) -> tuple[Table, list[str], list[Table]]:
    """One table of all the sources' columns, the names of its rows, and the manifests that are still to join.

    Rows are matched by name where there are names, and else by position. Each source gets its `order`.
    """
    lead = min(
        sources, key=lambda source: (not source.names, source.names_are_index, source.names_are_private)
    )
    roster = (
        _manifest_by_name(lead, sources, manifests, settings)
        or _manifest_by_position(lead, sources, manifests, settings)
        or Roster(lead.table, lead.names, lead.names_are_private)
    )
    by_name = [_order_by_name(source, roster, notes) for source in sources]
    orders = [np.arange(len(roster.table)) if order is None else order for order in by_name]
    if unnamed := [s.path.name for s, order in zip(sources, by_name, strict=True) if order is None]:
        notes.append(
            f"The rows of {some(unnamed, 20)} are matched to those of {roster.table.path.name} by position."
        )
    kept = np.flatnonzero(np.min(orders, axis=0) >= 0)
    if not len(kept):
        raise InputError("No row is in all of the sources. Import them one at a time.")
    names = None if roster.are_private else roster.names
    if not roster.names and not (lead.names_are_private or lead.names_are_index):
        # A manifest without names does not take away those that the features have.
        names = lead.names
    names = names or [""] * len(roster.table)
    table = roster.table
    table.keep(kept.tolist())
    for source, order in zip(sources, orders, strict=True):
        source.order = order[kept]
        if source.table is not table:
            source.table.keep(source.order.tolist())
            table.absorb(source.table)
    chosen = pd.Series(names).iloc[kept]
    unclear = chosen.duplicated(keep=False) | (chosen == "")
    paths = [
        f"{name} row {n + 1}".strip() if u else name for n, name, u in zip(kept, chosen, unclear, strict=True)
    ]
    return table, paths, [manifest for manifest in manifests if manifest is not table]


def _name_columns(manifest: Table, settings: ColumnSettings) -> list[Column]:
    given = manifest.named(settings.path_column) if settings.path_column else []
    return given or [column for rank in ROW_NAMES for column in manifest.find((rank,), None, "--path-column")]


def _manifest_by_name(
    lead: Source, sources: Sequence[Source], manifests: Sequence[Table], settings: ColumnSettings
) -> Roster | None:
    """The manifest that best names the rows of features, if any does."""
    if not lead.names or lead.names_are_index:
        return None
    # The patient 7 is not the image 7.
    grouping = {
        kind
        for source in sources
        for kind in IDS
        for column in source.table.find(IDS[kind], None, "--group-column")
        if portable(column.cells) != lead.names
    }
    options = []
    for manifest in manifests:
        for column in _name_columns(manifest, settings):
            if column.heading not in ID_HEADINGS or kind_of(column.name) not in grouping:
                matches = match_names(list(dict.fromkeys(portable(column.cells))), lead.names) >= 0
                if matches.any():
                    options.append(((column.heading == lead.names_heading, matches.sum()), manifest, column))
    if not options:
        return None
    _, manifest, column = max(options, key=lambda option: option[0])
    names = portable(column.cells)
    names = [names[row] for row in manifest.merge_repeats(names)]
    column.clashes = {}
    if lead.names_are_private and column.heading not in ID_HEADINGS:
        return Roster(manifest, names, are_private=True)
    return _roster(manifest, column, names)


def _manifest_by_position(
    lead: Source, sources: Sequence[Source], manifests: Sequence[Table], settings: ColumnSettings
) -> Roster | None:
    """The manifest that goes row for row with features that have no names to match, if any does."""
    is_named = bool(lead.names) and not (lead.names_are_index or lead.names_are_private)
    for manifest in manifests:
        columns = _name_columns(manifest, settings)
        if (is_named and columns) or not _goes_row_for_row(manifest, sources, settings):
            continue
        known = DESCRIBING | set(map(heading, flagged_columns(settings))) | {""}
        if is_named and any(column.heading not in known for column in manifest.spare()):
            # One of its other columns may hold the names, in another order.
            raise manifest.lacks("path", "--path-column")
        if not columns or are_private(columns[0], settings):
            return Roster(manifest, None)
        return _roster(manifest, columns[0], portable(columns[0].cells))
    return None


def _roster(manifest: Table, column: Column, names: list[str]) -> Roster:
    if column.heading not in ID_HEADINGS:
        column.role = ROW_NAME
    return Roster(manifest, names)


def _require_one_order(source: Source, roster: Table) -> None:
    """Rows that are to go by position must not be shown, by a column that both have, to be in two orders."""
    theirs = {column.heading: column.cells for column in roster.spare()}
    for column in source.table.spare():
        other = theirs.get(column.heading, column.cells) if column.heading else column.cells
        if (
            column.heading not in DESCRIBING
            and other != column.cells
            and sorted(other) == sorted(column.cells)
        ):
            raise InputError(
                f'{source.path} and {roster.path} have "{column.name}" in different orders, and no names to '
                'match their rows by. Put the rows in one order, or give each a name of its own under "id".'
            )


def _goes_row_for_row(manifest: Table, sources: Sequence[Source], settings: ColumnSettings) -> bool:
    """Unless it shares an id with the features, and has one row for each id or another number of rows."""
    for source in sources:
        for link in links(source.table, manifest, settings):
            if link.matches and (
                len(manifest) != len(source.table) or len(set(link.theirs)) == len(manifest)
            ):
                return False
    return True


def _order_by_name(source: Source, roster: Roster, notes: list[str]) -> Indices | None:
    """For each of the roster's rows, the row of `source`, or -1. None where they must go by position."""
    here, there, count = source.path, roster.table.path, len(source.table)
    if source.table is roster.table:
        return np.arange(count)
    order = match_names(roster.names, source.names) if source.names and roster.names else np.zeros(0, int)
    if source.names and roster.names and ((order >= 0).any() or not source.names_are_private):
        spare = [source.names[row] for row in np.setdiff1d(np.arange(count), order)]
        absent = [roster.names[row] for row in np.flatnonzero(order < 0)]
        if not source.names_are_index or not (spare or absent):
            if len(spare) == count:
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
        if len(spare) < count and source.names != [str(row) for row in range(count)]:
            raise InputError(
                f"The saved index of {here} matches only some of the names in {there}. "
                'If it holds names, call that column "id". If not, save the file without it.'
            )
    if count != len(roster.table):
        header = "a header" if any(part.file.header for part in source.parts) else "no header"
        raise InputError(
            f"{here} has {header} and {count:,} rows, and {there} has {len(roster.table):,}. Without names "
            'to match them by, they must have the same rows in the same order. Or give each a column "id".'
        )
    _require_one_order(source, roster.table)
    return None
