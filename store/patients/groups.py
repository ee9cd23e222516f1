"""The groups that folds keep whole."""

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Labels
from ..format.dataset import components, copy_pairs, file_ids, repeated_codes
from .codes import marker_columns


def number_names(names: pd.Series) -> Indices:
    """A number for each distinct name, and -1 for an empty one."""
    return pd.factorize(names.mask(names == ""))[0]


def join_groupings(*groupings: Indices) -> Indices:
    """For each row, the number of the set that the groupings join it into. -1 joins nothing."""
    return components(len(groupings[0]), np.vstack([repeated_codes(codes) for codes in groupings]))


def group_numbers(rows: pd.DataFrame, *, copies: bool = True) -> Indices:
    """For each row, the number of its group, with slides, markers and perhaps copies joined in.

    The rows may be those of a listing, which have no ids yet.
    """
    given = number_names(rows["group"])
    groupings = [given, *(number_names(rows[name]) for name in marker_columns(rows))]
    if (given < 0).any():
        files = file_ids(rows["id"]) if "id" in rows else rows["path"]
        groupings.append(np.where(given < 0, number_names(files), -1))
        if "slide" in rows:
            groupings.append(_slides_without_patient(given, number_names(rows["slide"])))
    pairs = [repeated_codes(codes) for codes in groupings]
    if copies and "copies" in rows:
        pairs.append(copy_pairs(rows))
    return components(len(rows), np.vstack(pairs))


def _slides_without_patient(given: Indices, slides: Indices) -> Indices:
    """The slides that join rows. A name such as `A1`, which several patients have, joins none of theirs."""
    known = pd.DataFrame({"slide": slides, "group": given})[given >= 0].drop_duplicates()
    repeated = known["slide"][known["slide"].duplicated()]
    return np.where((given >= 0) & np.isin(slides, repeated), -1, slides)


def merged_groups(rows: pd.DataFrame, *, copies: bool = True) -> Labels:
    """The name of each row's group: the given groups, joined by slides, markers and copies.

    A group takes its first given name, or else the path of its first row. The regions of one file
    share a group unless they were given one. Without `copies`, the groups are the patients as far as known.
    """
    sets, named = group_numbers(rows, copies=copies), rows["group"] != ""
    names = pd.DataFrame({"unnamed": ~named, "name": rows["group"].where(named, rows["path"]), "set": sets})
    names = names.drop_duplicates()
    rivals = names["set"].duplicated(keep=False)
    names = pd.concat([names[~rivals], names[rivals].sort_values(["unnamed", "name"]).drop_duplicates("set")])
    # A path may read like somebody's group, and the two must stay apart.
    chosen = names.sort_values(["unnamed", "set"]).set_index("set")["name"]
    if (again := chosen.duplicated()).any():
        chosen[again] += " #" + chosen.index[again].astype(str)
    return chosen.loc[sets].to_numpy(object)
