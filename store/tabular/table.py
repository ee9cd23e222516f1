"""Columns of text, from one file or several, that are asked for by role."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError, some
from .column_roles import ColumnRoles
from .headings import Ranks
from .problems import Problems
from .spelling import heading, label_key

IGNORED, KEY = "ignored", "joins the tables"
"""The roles of columns whose headings no longer count."""


@dataclass(eq=False)
class Origin:
    """The file that some of a table's columns come from."""

    path: Path
    lines: list[int]
    """For each row of the table, its line in the file, or 0 where the file has none for it."""
    unit: str = "row"
    written: Sequence[tuple[int, list[str]]] = ()
    """The lines of a text file, which may have too many or too few cells."""
    joined_by: str = ""
    """The kind of id by which its rows were matched to the table's."""
    features: int = 0
    """How many columns of features the file has besides."""


class Clash(NamedTuple):
    """Two rows for one thing, with different values in a column."""

    first: str
    second: str
    text: str


@dataclass(eq=False)
class Column:
    name: str
    cells: list[str]
    origin: Origin
    place: int = 0
    role: str = ""
    """In words, once the column has been taken."""
    alias: str = ""
    """The position by which a flag named it."""
    stands_for: str = ""
    """The heading that it counts as, where that is not its own."""
    key_only: bool = False
    """What is known of the rows already. Other tables are joined by it, and it gets no role."""
    clashes: dict[int, list[Clash]] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        return self.stands_for or heading(self.name)

    @property
    def title(self) -> str:
        by_position = self.alias and heading(self.alias) != self.heading
        return f"column {self.alias}" if by_position else self.name or f"column {self.place}"


class Table:
    """Columns that go row for row. Those of the first origin count first."""

    def __init__(self, origin: Origin, columns: Iterable[Column] = ()) -> None:
        self.origins = [origin]
        self.columns = list(columns)
        self.problems = Problems()
        self.notes: list[str] = []

    @classmethod
    def of(cls, path: Path, count: int, columns: Mapping[str, list[str]]) -> "Table":
        origin = Origin(path, list(range(1, count + 1)))
        return cls(origin, (Column(*item, origin, n) for n, item in enumerate(columns.items())))

    def __len__(self) -> int:
        return len(self.origins[0].lines)

    @property
    def path(self) -> Path:
        return self.origins[0].path

    def where(self, row: int, origin: Origin | None = None) -> str:
        origin = origin or self.origins[0]
        line = f"{origin.unit} {origin.lines[row]}"
        return line if origin is self.origins[0] else f"{line} of {origin.path.name}"

    def add_key(self, name: str, cells: list[str]) -> None:
        self.columns.append(Column(name, cells, self.origins[0], key_only=True))

    def absorb(self, other: "Table") -> None:
        """Take on the columns of a table that has the same rows."""
        self.origins += other.origins
        self.columns += other.columns
        self.notes += other.notes
        for kind, examples in other.problems.found.items():
            self.problems.found[kind] += examples

    def keep(self, rows: Sequence[int]) -> None:
        """Make these the table's rows. -1 is a row of empty cells."""
        for origin in self.origins:
            lines = [*origin.lines, 0]
            origin.lines = [lines[row] for row in rows]
        for column in self.columns:
            cells, clashes = [*column.cells, ""], column.clashes
            column.cells = [cells[row] for row in rows]
            column.clashes = clashes and {n: clashes[row] for n, row in enumerate(rows) if row in clashes}

    def merge_repeats(self, keys: Sequence[str], titles: Sequence[str] | None = None) -> list[int]:
        """Keep the first row with each key, and give their numbers. Rows with the empty key are dropped.

        A repeat fills the first row's gaps. Where it says something else, that is a problem only if the
        column is then given a role.
        """
        first: dict[str, int] = {}
        for row, key in enumerate(keys):
            if not key or (earlier := first.setdefault(key, row)) == row:
                continue
            for column in self.columns:
                a = column.cells[earlier] = column.cells[earlier] or column.cells[row]
                if (b := column.cells[row]) and b != a:
                    one, two = (self.where(n, column.origin) for n in (earlier, row))
                    text = f'{(titles or keys)[row]} ("{a}" on {one}, "{b}" on {two})'
                    column.clashes.setdefault(earlier, []).append(Clash(a, b, text))
        self.keep(rows := list(first.values()))
        return rows

    def named(self, name: str) -> list[Column]:
        """The column that a flag names, in each file that has one."""
        tests: tuple[Callable[[Column], bool], ...] = (
            lambda column: name == column.alias,
            lambda column: name == column.name,
            lambda column: bool(column.heading) and heading(name) == column.heading and name[0] != "-",
        )
        found = self._best([c for c in self.columns if not c.key_only], tests, "")
        return found or [c for c in self.columns if c.key_only and c.name == name][:1]

    def find(
        self, ranks: Ranks, given: str | None = None, flag: str = "", *, free: bool = False
    ) -> list[Column]:
        """The column that a flag names or else has a usual heading, in each file that has one.

        With `free`, a usual heading does not count on a column that has another role.
        """
        if given:
            if not (found := self.named(given)):
                raise self.lacks(given, flag)
            return found
        open_ = [c for c in self.columns if not (c.key_only or c.role in (IGNORED, KEY) or (free and c.role))]
        headings = {column: column.heading for column in open_}
        return self._best(open_, [lambda c, rank=rank: headings[c] in rank for rank in ranks], flag)

    def _best(
        self, columns: list[Column], tests: Sequence[Callable[[Column], bool]], flag: str
    ) -> list[Column]:
        found = []
        for origin in self.origins:
            own = [column for column in columns if column.origin is origin]
            if fits := next((fits for test in tests if (fits := list(filter(test, own)))), None):
                found.append(self.only(fits, flag))
        return found

    def only(self, columns: Sequence[Column], flag: str = "") -> Column:
        """The first of several columns of a file that fit one role. They must say the same."""
        if any(column.cells != columns[0].cells for column in columns):
            names = " and ".join(f'"{column.name}"' for column in columns)
            cure = f"Rename one, or choose with {flag}." if flag else "Rename one."
            raise InputError(
                f"{columns[0].origin.path} has the columns {names}, which differ, for one purpose. {cure}"
            )
        return columns[0]

    def lacks(self, name: str, flag: str) -> InputError:
        shown = [column for column in self.columns if column.name and not column.key_only]
        present = list(dict.fromkeys(column.name[:40] for column in shown))
        files = list(dict.fromkeys(str(column.origin.path) for column in shown)) or [str(self.path)]
        has, it = ("has", "It has") if len(files) == 1 else ("have", "They have")
        example = f", as in {flag} {shlex.quote(present[0])}" if present else f" with {flag}"
        return InputError(
            f'{" and ".join(files)} {has} no column "{name}". {it}: {some(present, 15) or "none"}. '
            f"Rename one, or pass its name{example}."
        )

    def take(self, columns: Sequence[Column], role: str, key: Callable[[str], str] = label_key) -> list[str]:
        """Give a role to these columns, one from each file, and return its cells.

        `key` is the same for the spellings of one value. The first column counts, and the others must agree.
        """
        for column in columns:
            column.role = f"{column.role} and {role}" if column.role not in ("", IGNORED, role) else role
            clashes = dict.fromkeys(clash for found in column.clashes.values() for clash in found)
            for clash in clashes:
                if key(clash.first) != key(clash.second):
                    self.problems.add(f"Listed with two {role}s", clash.text, "Keep the right row.")
        filled = [column for column in columns if any(column.cells)]
        cells = filled[0].cells if filled else [""] * len(self)
        for other in filled[1:]:
            pairs = [(n, key(a), key(b)) for n, (a, b) in enumerate(zip(cells, other.cells, strict=True))]
            pairs = [(row, a, b) for row, a, b in pairs if a and b]
            if (row := _disagreement(pairs)) is not None:
                one, two = (
                    f'"{c.cells[row]}" in {c.title} ({c.origin.path}, {c.origin.unit} {c.origin.lines[row]})'
                    for c in (filled[0], other)
                )
                raise InputError(
                    f"The {role}s disagree: one row has {one}, and {two}. Put the rows in one order, "
                    "or leave the wrong column out with --ignore-column."
                )
            if all(a == b for _, a, b in pairs):
                cells = [a or b for a, b in zip(cells, other.cells, strict=True)]
        return list(cells)

    def spare(self) -> list[Column]:
        return [column for column in self.columns if not (column.role or column.key_only)]

    def check(self, source: Path | None = None) -> None:
        """Stop at any problem, and at rows whose cells may have slipped into other columns."""
        for origin in self.origins:
            own = [column for column in self.columns if column.origin is origin and not column.key_only]
            used = [column.place for column in own if column.role not in ("", IGNORED)]
            for line, cells in origin.written:
                where = f"{origin.unit} {line}" + (
                    "" if origin is self.origins[0] else f" of {origin.path.name}"
                )
                if len(cells) <= max(used, default=0) or any(cells[len(own) :]):
                    cure = "Keep the separators of empty cells, and put quotes around a cell that holds one."
                    self.problems.add(f"Rows that do not have the header's {len(own)} cells", where, cure)
                elif any("\n" in cells[place] or "\r" in cells[place] for place in used):
                    cure = "Remove the line break, or close the quotation mark."
                    self.problems.add("Cells that run over several lines", where, cure)
        self.problems.check(source or self.path)

    def describe(self) -> list[ColumnRoles]:
        """For each file, the role of each of its columns."""
        files = []
        for origin in self.origins:
            own = [c for c in self.columns if c.origin is origin and not c.key_only]
            roles = [f"{column.title} ({column.role})" for column in own if column.role]
            if origin.features:
                roles.append(f"{origin.features:,} of features")
            unused = [c.title for c in own if not c.role and (c.name or any(c.cells))]
            if roles or unused:
                files.append(ColumnRoles(origin.path.name, roles, unused))
        return files


def _disagreement(pairs: list[tuple[int, str, str]]) -> int | None:
    """The first row that shows the first values to be neither the second, nor other names for them."""
    same_names = not {a for _, a, _ in pairs} ^ {b for _, _, b in pairs}
    meaning: dict[str, str] = {}
    return next((row for row, a, b in pairs if a != (b if same_names else meaning.setdefault(b, a))), None)
