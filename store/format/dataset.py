"""A dataset: one version of a named table of images, with the names of its views."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.arrays import Indices, Labels, Matrix
from ...core.errors import InputError, unknown_name

LAST = ":last"
"""After a view's name: its final block alone."""
TEXT = (
    "id",
    "path",
    "label",
    "group",
    "split",
    "mask",
    "box",
    "error",
    "held_out",
    "copies",
    "slide",
    "site",
)
"""Text columns, empty where unknown.

`box` is `left,top,right,bottom` for a region. `error` says why a row has no features, `held_out` why it
has features but stays out of comparisons. `copies` holds the ids of confirmed copies, with spaces between.
A `slide` counts within its `group`.
"""

CLINICAL, MARKER, SOURCE = "clinical:", "marker:", "source:"
"""The prefixes of further text columns: a clinical fact as it was typed, the opaque codes of another grouping
that folds keep whole, and what the source said on a row that was corrected."""
FACTS = ("width", "height", "red", "green", "blue", "bytes_per_pixel", "jpeg_luma", "jpeg_chroma")
"""Numbers about each picture that no model should need, NaN where unknown. The controls see only these."""


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: pd.DataFrame
    """TEXT, FACTS, `searched` (whether the row has been checked for copies), and any further columns."""
    views: dict[str, dict[str, Any]]
    """By name: the view's `hash`, its `augmented` copies' hashes, and the `spec` that makes it."""
    about: dict[str, Any] = field(default_factory=dict)
    """`group_kind`, `synthetic`, and the hashes of the `facts` and `sketch` views."""
    version: str = ""
    parents: tuple[str, ...] = ()

    def view_names(self, asked: Iterable[str]) -> list[str]:
        """The views that these names or globs mean. Each may end in `:last`."""
        names = []
        for text in asked:
            pattern = text.removesuffix(LAST)
            if not (found := [name for name in self.views if fnmatchcase(name, pattern)]):
                raise unknown_name(f"view of {self.name} called", text, self.views)
            names += [name + text[len(pattern) :] for name in found]
        return list(dict.fromkeys(names))

    def require_overlap(self, ids: Iterable[str]) -> None:
        """Refuse to be followed by rows that are plainly other data."""
        known = set(file_ids(self.rows["id"][is_readable(self.rows)]))
        if known and known.isdisjoint(image.partition("@")[0] for image in ids):
            raise InputError(
                f"The dataset {self.name} already exists and shares no image with this data. "
                "Give another --name, or pass --replace."
            )


@dataclass(frozen=True)
class Features:
    """A dataset's readable rows and their features, row for row."""

    dataset: Dataset
    rows: pd.DataFrame
    """As the dataset's, but `group` has copies merged in and is never empty. `given_group` is the user's."""
    views: dict[str, Matrix]
    blocks: dict[str, tuple[int, ...]]
    """The widths of each view's stages, or of its tokens."""
    identities: dict[str, dict[str, Any]]
    """All that decides each view's numbers."""
    augmented: dict[str, list[Matrix]] = field(default_factory=dict)
    """For each view that has them, one matrix for each augmented copy."""

    @property
    def paths(self) -> Labels:
        return self.rows["path"].to_numpy(str)

    @property
    def labels(self) -> Labels:
        return self.rows["label"].to_numpy(str)

    @property
    def groups(self) -> Labels:
        return self.rows["group"].to_numpy(str)


def table(columns: Any) -> pd.DataFrame:
    """Rows with every column of a dataset, in order and of the right type, from those that are known."""
    rows = pd.DataFrame(columns)
    return typed_table({str(name): values.array for name, values in rows.items()}, len(rows))


def typed_table(known: Mapping[str, Any], length: int) -> pd.DataFrame:
    """As `table`, from pandas or Arrow arrays. It is built in one step, as a history has many tables."""
    blank, columns = pd.array(pa.repeat("", length), "str"), {}

    def text(name: str) -> Any:
        values = pd.array(known[name], "str") if name in known else blank
        return values.fillna("") if name in known and values.isna().any() else values

    columns |= {name: text(name) for name in TEXT}
    for name in FACTS:
        values = np.asarray(known[name]) if name in known else np.full(length, np.nan)
        columns[name] = np.where(pd.isna(values), np.nan, values).astype(np.float32)
    searched = np.asarray(known.get("searched", np.zeros(length, bool)))
    columns["searched"] = np.where(pd.isna(searched), False, searched) == True  # noqa: E712 - may be objects
    return pd.DataFrame(columns | {name: text(name) for name in further_columns(known)})


def further_columns(rows: Iterable[Any]) -> list[str]:
    """Sorted, so that the order in which they were added makes no new version."""
    return sorted(str(name) for name in rows if str(name).startswith((CLINICAL, MARKER, SOURCE)))


def is_readable(rows: pd.DataFrame) -> pd.Series:
    """Which rows have features. The others have an `error` that says why not."""
    return rows["error"] == ""


def readable_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[is_readable(rows)]


def failed_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~is_readable(rows)]


def file_ids(ids: pd.Series) -> pd.Series:
    """The hash of the file behind each id. A region's id is that hash, `@` and its box."""
    return ids.str.replace(r"@.*", "", regex=True) if ids.str.contains("@", regex=False).any() else ids


def copy_pairs(rows: pd.DataFrame) -> Indices:
    """(pairs, 2) row numbers of confirmed copies and identical files, each pair once."""
    pairs = repeated_codes(pd.factorize(rows["id"].mask(rows["id"] == ""))[0])
    if (linked := rows["copies"] != "").any():
        first = {image: row for row, image in reversed(list(enumerate(rows["id"].tolist())))}
        named = zip(rows["id"][linked].tolist(), rows["copies"][linked].tolist(), strict=True)
        found = [
            (first[image], first[other]) for image, text in named for other in text.split() if other in first
        ]
        pairs = np.vstack([pairs, np.array(found, int).reshape(-1, 2)])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)


def repeated_codes(codes: Indices) -> Indices:
    """(pairs, 2): each row whose code has come before, after the first row with it. No code is -1."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    later = np.flatnonzero((first[inverse] != np.arange(len(codes))) & (codes >= 0))
    return np.c_[first[inverse[later]], later]


def components(count: int, pairs: Indices) -> Indices:
    """For each of `count` rows, the number of the set that `pairs` join it into."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def keep_rows(rows: pd.DataFrame, keep: Indices) -> pd.DataFrame:
    """The kept rows, with no trace of the others. Copies that only a dropped row joined stay joined."""
    kept = rows[keep].reset_index(drop=True)
    if keep.all() or (rows["copies"] == "").all():
        return kept
    if not (dropped := set(rows["id"][~keep]) - set(kept["id"])):
        return kept
    ids, pairs = rows["id"].tolist(), copy_pairs(rows)
    lost = rows["id"].isin(dropped).to_numpy()
    through_lost = lost[pairs].any(axis=1)
    sets = components(len(rows), pairs[through_lost])
    first: dict[Any, int] = {}
    bridges = [
        (first.setdefault(sets[row], row), row) for row in np.unique(pairs[through_lost]) if not lost[row]
    ]
    return with_copies(
        kept.assign(copies=""), [(ids[a], ids[b]) for a, b in [*pairs[~through_lost], *bridges]]
    )


def with_copies(rows: pd.DataFrame, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """The rows with these pairs of ids recorded as well, each pair at its lower id."""
    copies = {
        image: set(text.split()) for image, text in zip(rows["id"], rows["copies"], strict=True) if text
    }
    for pair in pairs:
        if pair[0] != pair[1]:
            copies.setdefault(min(pair), set()).add(max(pair))
    return rows.assign(
        copies=pd.array([" ".join(sorted(copies.get(image, ()))) for image in rows["id"]], "str")
    )
