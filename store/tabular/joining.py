"""Joining a table of images, slides or patients to rows, by the id that the two share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...core.errors import InputError, counted, some
from ...core.settings.sources import ColumnSettings
from ..sources.group_patterns import groups_by_pattern
from .headings import ID_HEADINGS, IDS, KNOWN_HEADINGS, PATH, PATIENT_NAMES, ROW_NAMES, Ranks, among
from .id_columns import shared_between
from .names import match_names, normal, without_extension
from .roles import flagged_columns
from .spelling import heading, id_key
from .table import IGNORED, KEY, Column, Table

_PEOPLE = ("patient", "case", "group")


@dataclass
class Link:
    """A way to match a table's rows to ours. Equal keys match, and the empty key matches nothing."""

    kind: str
    """image, slide, patient, case or group, or the heading of another column that both have."""
    columns: list[Column]
    """The other table's columns that make its key."""
    ours: list[str]
    theirs: list[str]
    news: bool = False
    """Whether the key says something that our columns do not, such as the patient in a file's name."""

    @property
    def matches(self) -> set[str]:
        return set(self.ours) & set(self.theirs) - {""}


def join_all(table: Table, others: Sequence[Table], settings: ColumnSettings) -> None:
    """Join each of the others to `table`, in whatever order lets one lead to the next."""
    waiting = list(others)
    if waiting and settings.pattern and (paths := _ours(table, PATH)):
        table.add_key("patient", groups_by_pattern(paths.cells, settings.pattern, lenient=True))
    while waiting:
        options = (
            (other, link) for other in waiting for link in links(table, other, settings) if link.matches
        )
        other, link = next(options, (waiting[0], None))
        if link is None:
            raise _unjoinable(table, other)
        lacking = sum(key not in matches for matches in [link.matches] for key in link.ours)
        spare = len(set(link.theirs) - link.matches - {""})
        name = other.path.name
        table.notes.append(
            f"{name} is joined by {' and '.join(column.title for column in link.columns)}."
            + (f" It has no row for {lacking:,} of the {len(table):,} rows here." if lacking else "")
            + (f" {counted(spare, 'id')} in it matched nothing." if spare else "")
        )
        join(table, other, link)
        waiting.remove(other)


def join(table: Table, other: Table, link: Link) -> None:
    """Give `table` the other's columns. Its rows without a match get empty cells."""
    firsts = other.merge_repeats(link.theirs, list(link.columns[0].cells))
    row_of = {link.theirs[row]: n for n, row in enumerate(firsts)}
    other.keep([row_of.get(key, -1) for key in link.ours])
    other.origins[0].joined_by = link.kind
    for column in link.columns:
        if not link.news:
            column.role, column.clashes = KEY, {}
    table.absorb(other)


def links(table: Table, other: Table, settings: ColumnSettings) -> Iterator[Link]:
    """The ways to join, from the finest id to the coarsest."""
    paths = _ours(table, PATH)
    names = (other.named(settings.path_column) if settings.path_column else []) or other.find(PATH)
    if names and paths:
        yield _by_image(table, other, paths, names[0])
    if slides := other.find(IDS["slide"])[:1] or names[:1]:
        yield from _by_slide(table, other, slides[0], paths)
    people = [(kind, column) for kind in ("case", "patient", "group") for column in other.find(IDS[kind])]
    if settings.group_column:
        people += [("patient", column) for column in other.named(settings.group_column)]
    for kind, column in people:
        same = [c for c in table.columns if c.heading == column.heading and c.role != IGNORED]
        for own in same or filter(None, [_ours(table, IDS[kind])]):
            yield Link(kind, [column], _keys(own.cells), _keys(column.cells), own.key_only)
    yield from _by_shared_heading(table, other, settings)
    for kind, column in people:
        yield from _by_other_traces(table, kind, column, paths)
    if paths:
        for column in other.find([rank for rank in ROW_NAMES if not ID_HEADINGS.issuperset(rank)], free=True):
            yield _by_image(table, other, paths, column)


def _ours(table: Table, ranks: Ranks) -> Column | None:
    """Our column for a role. What is known already comes before a usual heading."""
    known = [c for c in table.columns if c.key_only and c.heading in among(ranks) and any(c.cells)]
    return next(iter(known[-1:] or [column for column in table.find(ranks) if any(column.cells)]), None)


def _keys(cells: list[str]) -> list[str]:
    key = {cell: id_key(cell) for cell in set(cells)}
    return [key[cell] for cell in cells]


def _pair_keys(first: list[str], second: list[str]) -> list[str]:
    return [f"{a}\n{b}" if a else "" for a, b in zip(first, second, strict=True)]


def _matched_names(ours: list[str], theirs: list[str]) -> list[str]:
    """For each of our names, the one of theirs that means the same file, or nothing."""
    wanted, offered = ([name for name in dict.fromkeys(names) if name] for names in (ours, theirs))
    found = dict(zip(wanted, match_names(wanted, offered).tolist(), strict=True))
    return [offered[row] if (row := found.get(name, -1)) >= 0 else "" for name in ours]


def _by_image(table: Table, other: Table, paths: Column, names: Column) -> Link:
    ids = next((column.cells for column in table.columns if column.key_only and column.name == "id"), [])
    if names.heading == "id" and set(names.cells) & set(ids) - {""}:
        return Link("image", [names], ids, names.cells)
    theirs = list(map(normal, names.cells))
    link = Link("image", [names], _matched_names(paths.cells, theirs), theirs)
    for part in ("box", "id"):
        own = next((c for c in table.columns if c.key_only and c.name == part and any(c.cells)), None)
        column = next(iter(other.find(((part,),))), None)
        # Another program's column `id` has nothing to do with the ids in a store.
        if own and column and column is not names and (part == "box" or set(own.cells) & set(column.cells)):
            cells = [re.sub(r"[][() ]", "", cell) for cell in column.cells]
            return Link("image", [names, column], _pair_keys(link.ours, own.cells), _pair_keys(theirs, cells))
    return link


def _by_slide(table: Table, other: Table, column: Column, paths: Column | None) -> Iterator[Link]:
    if own := _ours(table, IDS["slide"]):
        ours, theirs = (_keys(list(map(without_extension, c.cells))) for c in (own, column))
        link = Link("slide", [column], ours, theirs)
        owner, theirs_owner = (
            next(filter(None, (_ours(side, IDS[kind]) for kind in _PEOPLE)), None) for side in (table, other)
        )
        recurring = shared_between(ours, _keys(owner.cells)) & set(theirs) if owner else set()
        if owner and theirs_owner and (recurring or shared_between(theirs, _keys(theirs_owner.cells))):
            pairs = _pair_keys(ours, _keys(owner.cells)), _pair_keys(theirs, _keys(theirs_owner.cells))
            link = Link("slide", [column, theirs_owner], *pairs)
        elif recurring:
            raise InputError(
                f"Several patients have a slide called {own.cells[ours.index(min(recurring))]}, so "
                f"{other.path} cannot be joined by {column.title} alone. Add a patient column to it."
            )
        yield link
    if paths and column.heading in among(IDS["slide"]):
        theirs = list(map(normal, column.cells))
        yield Link("slide", [column], _matched_names(paths.cells, theirs), theirs, news=not own)
        if not own:
            yield from _in_paths("slide", column, paths)


def _by_shared_heading(table: Table, other: Table, settings: ColumnSettings) -> Iterator[Link]:
    """By a column such as `ref` that both have, and that names each of the other's rows once."""
    taken = (
        KNOWN_HEADINGS - PATIENT_NAMES - among(ROW_NAMES)
        | set(map(heading, flagged_columns(settings)))
        | {""}
    )
    for column in other.spare():
        own = next((c for c in table.spare() if c.heading == column.heading and c.heading not in taken), None)
        keys = _keys(column.cells) if own else []
        if own and len(set(keys) - {""}) == sum(map(bool, keys)):
            link = Link(column.name, [column], _keys(own.cells), keys, news=True)
            if 2 * len(link.matches) >= len(set(link.ours)):
                yield link


def _by_other_traces(table: Table, kind: str, column: Column, paths: Column | None) -> Iterator[Link]:
    """By patients that we know under another heading, or as a part of each path."""
    theirs = _keys(column.cells)
    for own in filter(None, (_ours(table, IDS[other]) for other in _PEOPLE if other != kind)):
        # Case 7 need not be patient 7.
        if own.key_only or not any(map(str.isdigit, theirs)):
            yield Link(kind, [column], _keys(own.cells), theirs, news=True)
    if paths and kind != "group":
        yield from _in_paths(kind, column, paths)


def _in_paths(kind: str, column: Column, paths: Column) -> Iterator[Link]:
    """By ids that name a folder, or that start a file's name as TCGA-AB-1234 does."""
    theirs = _keys(column.cells)
    known = set(theirs) - {""}
    worded = {key for key in known if not key.replace(" ", "").isdigit()}

    def found_in(path: str) -> str:
        *folders, name = path.split("/")
        parts = id_key(without_extension(name)).split()
        starts = [start for n in range(len(parts), 0, -1) if (start := " ".join(parts[:n])) in worded]
        return next((key for key in map(id_key, reversed(folders)) if key in known), "") or "".join(
            starts[:1]
        )

    key = {path: found_in(path) for path in set(paths.cells)}
    link = Link(kind, [column], [key[path] for path in paths.cells], theirs, news=True)
    # Class folders named 0 and 1 are not the patients 0 and 1.
    if link.matches <= worded or 2 * len(link.matches) > len(known):
        yield link


def _unjoinable(table: Table, other: Table) -> InputError:
    paths = _ours(table, PATH)
    ours = [c.name for c in table.columns if c.name and not c.key_only]
    has = [f"names such as {some(paths.cells[:3])}"] if paths else []
    has += [f"the columns {some(ours, 10)}"] if ours else []
    return InputError(
        f"No name or id in {other.path} matches one in {table.path}, so the tables cannot be joined. The "
        f"first has the columns {some((c.title for c in other.columns), 10)}, and the second has "
        f"{' and '.join(has) or 'no names'}. Give the id that they share one heading in both, choose "
        "the column of names with --path-column, or add a --manifest that lists each slide with its patient."
    )
