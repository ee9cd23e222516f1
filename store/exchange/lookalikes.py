"""Columns of whole numbers whose values give them away as labels, row numbers or ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError, some
from ...core.settings.sources import ColumnSettings
from ..format import dataset
from ..patients.candidates import FEWEST_GROUPS, Offer
from ..patients.search import Known, find_patients
from ..patients.value_kinds import Kind
from ..sources.listing import UNUSED
from ..tabular.id_columns import fill_down
from ..tabular.roles import Roles, add_unused
from ..tabular.spelling import heading
from ..tabular.table import Table
from .feature_columns import (
    FEWEST_ROWS,
    Source,
    ViewPart,
    allowed_places,
    as_column,
    holds_whole_numbers,
    is_whole,
)

LABELS, AN_ID = "repeats the labels", "looks like an id"
MOST_TRIED = 16
"""How many columns are put to the search for patients, taken from both ends of the table."""
FEW = 5
LONG_NUMBER = 7
"""Digits. A column in which every number is this long, or equally longer, holds record numbers."""


def leave_out_lookalikes(
    source: Source, table: Table, roles: Roles, settings: ColumnSettings, known_ids: Collection[str]
) -> None:
    """Take such columns from the features, and hand the ids among them on to the search for patients.

    `known_ids` are the headings of columns that an earlier import found to mark patients.
    """
    part, order = source.parts[0], source.order
    if len(order) < FEWEST_ROWS or not part.features:
        return
    labels, groups, slides = (_codes(roles.columns[name]) for name in ("label", "group", "slide"))
    whole, allowed = is_whole(part.file.numbers), allowed_places(part.file, settings)
    places = [place for place in part.features if whole[place] and place not in allowed]
    named = enumerate(map(heading, part.file.header if known_ids else []))
    reasons = {n: AN_ID for n, name in named if name in known_ids and n in part.features and n not in allowed}
    for place in places:
        column = part.file.numbers[:, place]
        values = np.unique(column[order], return_inverse=True)[1]
        if np.ptp(column) == len(column) - 1 == len(np.unique(column)) - 1:
            reasons[place] = "numbers the rows"
        elif _decides(labels, values) or (place in _edges(part) and _decides(values, labels, rows_each=5)):
            reasons[place] = LABELS
        elif any(_decides(known, values) and _decides(values, known) for known in (groups, slides)):
            reasons[place] = "repeats the groups"
    for place in _possible_ids(part, whole):
        if place not in allowed and place not in reasons and _looks_like_an_id(part, place, order, roles):
            reasons[place] = AN_ID
    for place in reasons:
        column = as_column(part.file, place, source.table)
        fill_down(table, column, None, settings)
        column.cells = [column.cells[row] for row in order]
        column.origin = next(origin for origin in table.origins if origin.path == source.path)
        table.columns.append(column)
        add_unused(roles, column)
    _leave_out(part, reasons, table)


def _leave_out(part: ViewPart, reasons: dict[int, str], table: Table) -> None:
    part.features = [place for place in part.features if place not in reasons]
    if reasons:
        found = some((f"{part.file.title(place)} {reason}" for place, reason in reasons.items()), 20)
        table.notes.append(
            f"Not features in {part.file.path.name}: {found}. To keep one, pass --allow-column."
        )


def _codes(cells: list[str]) -> Indices:
    """A number for each value, and -1 for an empty cell."""
    return pd.factorize(pd.Series(cells, dtype="str").replace("", None))[0]


def _decides(cause: Indices, effect: Indices, rows_each: int = 2) -> bool:
    """Whether one column of codes fixes another that varies. Unknown rows have the code -1."""
    known = (cause >= 0) & (effect >= 0)
    cause, effect = cause[known], effect[known]
    kinds = len(np.unique(cause))
    if len(cause) < max(FEWEST_ROWS, rows_each * kinds) or not np.ptp(effect):
        return False
    return len(np.unique(cause * (effect.max() + 1) + effect)) == kinds


def _possible_ids(part: ViewPart, whole: Indices) -> list[int]:
    """Columns of whole numbers that are not one of a series, such as `pixel12` or `f7`.

    Where the columns have no names, or only numbers, a few whole ones among measurements stand out.
    """
    header = part.file.header or [""] * len(whole)
    stems = {place: re.sub(r"\d+", "", header[place]) for place in part.features}
    series = Counter(stems.values())
    are_few = whole[part.features].sum() <= min(FEW, len(part.features) / 2)
    places = [n for n, stem in stems.items() if (series[stem] < 3 if stem else are_few and whole[n])]
    places = [place for place in places if holds_whole_numbers(part.file, place)]
    return list(dict.fromkeys(places[: MOST_TRIED // 2] + places[-MOST_TRIED // 2 :]))


def _looks_like_an_id(part: ViewPart, place: int, order: Indices, roles: Roles) -> bool:
    """Whether it holds record numbers, is typed on first rows only, or is found to mark patients."""
    cells = [cell.partition(".")[0] for cell in part.file.text(place)]
    typed = [cell for cell in cells if cell]
    if len(set(typed)) < FEWEST_GROUPS:
        return False
    if len(lengths := set(map(len, typed))) == 1 and min(lengths) >= LONG_NUMBER:
        return True
    if cells[0] and len(set(typed)) == len(typed) <= len(cells) / 2:
        return True
    rises = len(cells) >= 2 * FEWEST_ROWS and np.all(np.diff(part.file.numbers[:, place]) > 0)
    if rises or _decides(_codes([cells[row] for row in order]), _codes(roles.columns["group"])):
        return True
    name = part.file.header[place] if part.file.header else ""
    rows = dataset.table(
        {"path": [""] * len(order)} | {key: roles.columns[key] for key in ("label", "group", "slide")}
    )
    rows = rows.assign(id=rows.index.astype("str"), **{UNUSED + name: [cells[row] for row in order]})
    # An age is alike within each patient too, but it is a feature.
    candidates = [one for one in Offer(rows).candidates(names=False) if one.kind != Kind.ORDINARY]
    others = np.array([n for n in part.features if n != place])

    def features(wanted: Indices) -> list[Matrix]:
        numbers = part.file.numbers[np.ix_(order[wanted], others)] if len(others) else None
        return [] if numbers is None else [np.nan_to_num(numbers, posinf=0, neginf=0)]

    known = Known(roles.group_kind, by_looks_only=roles.group_kind == "patient")
    try:
        return bool(find_patients(rows, [one for one in candidates if not one.rule.part], known, features))
    except InputError:
        # It runs across the known groups. The search proper will say so, and name the flags.
        return True


def _edges(part: ViewPart) -> list[int]:
    return part.features[-1:] + part.features[:1]


def check_unclaimed(sources: list[Source], table: Table, settings: ColumnSettings, *, labelled: bool) -> None:
    """Stop at a column that looks like classes, unless the labels are known and it is only in one view."""
    suspects = [
        (part, source.order, place)
        for source in sources
        for part in source.parts[:1]
        for place in dict.fromkeys(_edges(part))
        if source.mixed
        and place not in allowed_places(part.file, settings)
        and is_whole(values := part.file.numbers[:, place])
        and 1 < len(np.unique(values)) <= min(len(values) / 2, 100)
    ]
    if suspects and not labelled:
        part, _, place = suspects[0]
        position = place and place - part.file.numbers.shape[1]
        raise InputError(
            f"No labels were given, and in {part.file.path}, {part.file.title(place)} looks like classes. "
            f"If it is, pass --label-column={position}. If it is a feature, pass --allow-column={position}, "
            "or give the labels with --manifest."
        )
    alike: dict[bytes, list[tuple[ViewPart, int]]] = defaultdict(list)
    for part, order, place in suspects:
        alike[part.file.numbers[order, place].tobytes()].append((part, place))
    for columns in alike.values():
        if len({part.view for part, _ in columns}) == len(sources) > 1:
            for part, place in columns:
                _leave_out(part, {place: "looks like classes and is the same in every view"}, table)
