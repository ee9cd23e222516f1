"""Every grouping that the input offers: unused columns, folder levels, and the parts of names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from ...core.arrays import Indices
from ..format.dataset import MARKER
from ..sources.listing import UNUSED
from ..tabular.spelling import NO_VALUE, id_key
from .codes import codes_of
from .name_parts import LEADING, TO_NUMBER, WORD, NamePart, Names
from .value_kinds import Kind, are_running_numbers, kind_of_values

FILES, SLIDES, GROUPS, FOLDERS, COLUMN = "file", "slide", "group", "folder", "column"
FEWEST_GROUPS = 6
"""Fewer values than this are stains, scanners, magnifications or grades."""
FOLDER_LEVELS = 8
_RESPELLED = 5000
"""Up to so many values, the search itself joins `101` and `101.0`. The stored codes always do."""


class GroupRule(NamedTuple):
    """Where a grouping is found, so that it can be applied to later rows and to other datasets."""

    source: str
    """FILES, SLIDES, GROUPS, FOLDERS or COLUMN."""
    key: str | int = ""
    """A column's heading, or a folder's level. A negative level counts from the pictures upwards."""
    part: NamePart | None = None
    """None for the whole text. For a folder, LEADING stands for the whole path down to it."""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "GroupRule":
        return cls(stored["source"], stored["key"], NamePart(*stored["part"]) if stored["part"] else None)

    def stored(self) -> dict[str, Any]:
        return {"source": self.source, "key": self.key, "part": list(self.part) if self.part else None}

    @property
    def name(self) -> str:
        """What follows `marker:` in the name of its column."""
        where = str(self.key) if self.source == COLUMN else f"{self.source} names {self.key}".strip()
        return f"{where} ({self.part.cut} {self.part.place})" if self.part else where

    @property
    def is_piece(self) -> bool:
        """Whether it cuts through a word, which may well cut an id in two."""
        return self.part is not None and self.part.cut not in (WORD, LEADING)

    @property
    def what(self) -> str:
        """For a sentence. It names no patient."""
        if self.source == COLUMN:
            whole = f'the column "{self.key}"'
        elif self.source in (FOLDERS, _ROUTES):
            level = int(self.key)
            whole = "the folders " + (f"at level {level + 1}" if level >= 0 else f"{-level} above the files")
        else:
            whole = f"the {self.source} names"
        return f"{self.part} of {whole}" if self.part else whole


_ROUTES = "route"
"""As a rule's source: a folder with all those above it, since `benign/01` need not be `tumour/01`."""


@dataclass(frozen=True)
class Grouping:
    rule: GroupRule
    groups: Indices
    """Each row's group, or -1. Where the values are numbers, the groups are in their order."""
    values: pd.Series
    """The text of each group."""
    kind: Kind
    parents: Indices
    """For each group, the number of what stands before it in the name, which may explain its labels."""
    endings: int
    """How many values there are without what stands before them: 4 for two classes at four magnifications."""
    counts_again: bool = False
    """Whether it starts the names, and the pictures are counted from the start under each value."""
    is_counter: bool = False
    """Whether it is a running number at the end of the file names."""
    may_measure: bool = False
    """Whether it is a column of large whole numbers, which may be areas or counts as well as ids."""

    def codes(self) -> ExtensionArray:
        """Each row's opaque code, or nothing."""
        return codes_of(self.values).array.take(self.groups, allow_fill=True, fill_value="")


class Offer:
    """The texts of a table's rows, from which groupings are cut."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        self._texts: dict[tuple[str, str | int], tuple[Indices, pd.Series]] = {}
        self._names: dict[tuple[str, str | int], Names] = {}
        self._path_of, paths = pd.factorize(rows["path"])
        self._files = paths.str.replace(r"^.*/|\.[A-Za-z][A-Za-z0-9]{1,5}$", "", regex=True)
        folder_of, folders = pd.factorize(paths.str.replace(r"/?[^/]*$", "", regex=True))
        self._folder_of = folder_of[self._path_of]
        self._routes = [folder.split("/") if folder else [] for folder in folders.tolist()]

    def has(self, rule: GroupRule) -> bool:
        return rule.source != COLUMN or f"{UNUSED}{rule.key}" in self.rows

    def values(self, rule: GroupRule) -> pd.Series:
        """Each row's value under a rule, or nothing."""
        groups, values = self._groups_under(rule)
        return pd.Series(values.array.take(groups, allow_fill=True, fill_value=""), self.rows.index)

    def candidates(self, *, names: bool) -> Iterator[Grouping]:
        """The groupings with enough groups that repeat a value, each way of dividing the rows once."""
        seen: set[tuple[object, bytes]] = set()
        for rule in self._rules(names=names):
            groups, values = self._groups_under(rule)
            division = groups.tobytes()
            if FEWEST_GROUPS <= len(values) < (groups >= 0).sum() and (rule[:2], division) not in seen:
                candidate = self._candidate(rule, groups, values)
                if (key := ((candidate.kind, candidate.counts_again), division)) not in seen:
                    seen.update([key] if rule.part else [key, (rule[:2], division)])
                    yield candidate

    def _rules(self, *, names: bool) -> Iterator[GroupRule]:
        columns = [
            GroupRule(COLUMN, name.removeprefix(UNUSED))
            for name in self.rows.columns
            if name.startswith(UNUSED)
        ]
        # Of two equal groupings the first is kept, and users know patients by number rather than by surname.
        yield from sorted(columns, key=lambda rule: not self._text(rule)[1].head().str.contains(r"\d").any())
        wholes = [rule for rule in columns if self._kind(rule) == Kind.CODE]
        if names:
            depths = set(map(len, self._routes))
            levels = [*range(min(max(depths), FOLDER_LEVELS)), *((-1, -2) if len(depths) > 1 else ())]
            yield from (GroupRule(source, level) for level in levels for source in (FOLDERS, _ROUTES))
            wholes += [
                GroupRule(FILES),
                GroupRule(SLIDES),
                GroupRule(GROUPS),
                *(GroupRule(FOLDERS, level) for level in levels),
            ]
        for whole in wholes:
            if len(self._text(whole)[1]) > FEWEST_GROUPS:
                yield from (whole._replace(part=part) for part in self._words(whole).parts())

    def _kind(self, rule: GroupRule) -> Kind:
        return kind_of_values(self._text(rule)[1], str(rule.key))

    def _text(self, rule: GroupRule) -> tuple[Indices, pd.Series]:
        """For the whole text that a rule cuts from: each row's place among the distinct ones, and those."""
        if rule[:2] not in self._texts:
            if rule.source in (FOLDERS, _ROUTES):
                level = int(rule.key)
                reached = [
                    route[: level + 1 or None] if -len(route) <= level < len(route) else []
                    for route in self._routes
                ]
                texts = ["/".join(route[-1:] if rule.source == FOLDERS else route) for route in reached]
                places, distinct = pd.factorize(pd.Series(texts, dtype="str"))
                places = places[self._folder_of]
            elif rule.source == FILES:
                places, distinct = pd.factorize(self._files)
                places = places[self._path_of]
            else:
                column = f"{UNUSED}{rule.key}" if rule.source == COLUMN else rule.source
                cells = self.rows[column] if column in self.rows else pd.Series("", self.rows.index)
                places, distinct = pd.factorize(cells.astype("str").fillna(""))
            self._texts[rule[:2]] = places, pd.Series(distinct, dtype="str")
        return self._texts[rule[:2]]

    def _words(self, rule: GroupRule) -> Names:
        if rule[:2] not in self._names:
            self._names[rule[:2]] = Names(self._text(rule)[1])
        return self._names[rule[:2]]

    def _groups_under(self, rule: GroupRule) -> tuple[Indices, pd.Series]:
        """Each row's group or -1, and the text of each group."""
        places, texts = self._text(rule)
        codes, values = pd.factorize(self._words(rule).cut(rule.part) if rule.part else texts)
        values, groups = pd.Series(values, dtype="str"), codes[places]
        keys = values.map(id_key) if len(values) <= _RESPELLED else values.str.strip().str.lower()
        blank = keys.isin(NO_VALUE).to_numpy() | _fillers(values, np.bincount(groups), rule)
        merged = pd.factorize(keys.mask(blank))[0]
        kept = (merged >= 0) & ~pd.Series(merged).duplicated().to_numpy()
        return merged[groups], values[kept].reset_index(drop=True)

    def _candidate(self, rule: GroupRule, groups: Indices, values: pd.Series) -> Grouping:
        leads = rule.source == _ROUTES or (rule.part is not None and rule.part.cut in (LEADING, TO_NUMBER))
        last = (
            values.str.replace(r"^.*/" if rule.source == _ROUTES else r"^.* ", "", regex=True)
            if leads
            else values
        )
        heading = str(rule.key) if rule.source == COLUMN else ""
        kind = kind_of_values(values, heading, last)
        parents = np.zeros(len(values), int)
        if leads:
            parents = pd.factorize(
                values.str.replace(r"[^/]*$" if rule.source == _ROUTES else r"\S*$", "", regex=True)
            )[0]
        may_measure = (
            kind == Kind.CODE
            and rule.source == COLUMN
            and not rule.part
            and bool(values.str.fullmatch(r"0|[1-9]\d*").all())
        )
        if kind == Kind.NUMBER or may_measure:
            order = np.argsort(pd.to_numeric(last, errors="coerce").to_numpy(float), kind="stable")
            groups = np.where(groups >= 0, np.argsort(order)[groups], -1)
            values, parents = values.iloc[order].reset_index(drop=True), parents[order]
        again = leads and last.nunique() >= FEWEST_GROUPS - 1 and self._counts_again(rule, groups)
        is_counter = self._is_counter(rule, last)
        return Grouping(rule, groups, values, kind, parents, last.nunique(), again, is_counter, may_measure)

    def _is_counter(self, rule: GroupRule, words: pd.Series) -> bool:
        if rule.source != FILES or rule.part is None or not self._words(rule).ends_with(rule.part):
            return False
        return are_running_numbers(words.drop_duplicates())

    def _counts_again(self, rule: GroupRule, groups: Indices) -> bool:
        files = self._text(GroupRule(FILES) if rule.part is None else rule)[0]
        cells = pd.DataFrame({"group": groups, "label": pd.factorize(self.rows["label"])[0], "name": files})
        cells = cells[groups >= 0].drop_duplicates()
        # Numbers that start again in each class or split also repeat, but name one picture each.
        if len(cells) < 1.8 * len(cells.drop_duplicates(["group", "label"])):
            return False
        return self._words(rule).counts_again(rule.part) if rule.part else files.max() < len(cells) / 3


def _fillers(values: pd.Series, sizes: Indices, rule: GroupRule) -> Indices:
    """A mask of values such as `IMG` or `unbekannt` among ids: without a digit, and far too common."""
    large = sizes > 3 * np.median(sizes)
    if not large.any():
        return large
    wordy = ~values.str.contains(r"\d").to_numpy(bool)
    return large & wordy & ((wordy.mean() < 0.25) | (rule.part is not None and sizes > 20 * np.median(sizes)))


def with_markers(rows: pd.DataFrame, markers: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """The rows with a column of codes for each of these stored rules that they can answer.

    A code that a row has already stays where the rule finds none.
    """
    if not markers or rows.empty:
        return rows
    offer, columns = Offer(rows), {}
    for name, stored in markers.items():
        if offer.has(rule := GroupRule.of(stored)):
            codes = codes_of(offer.values(rule))
            columns[MARKER + name] = codes.where(codes != "", rows.get(MARKER + name, ""))
    return rows.assign(**columns)
