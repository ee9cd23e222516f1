"""The clinical columns of a cohort, and the check that none of them gives the label away."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Vector
from ...core.errors import InputError, counted, some
from ...core.numerics.splits import inner_splits
from ...core.typed_cells import NO_NUMBER, column_rule, numbers_in, plain_cells
from ...store.format.dataset import CLINICAL
from ...store.tabular.spelling import heading
from ..stats.metrics import balanced_accuracy

CLINICAL_VIEW = "clinical"
REPEATS_LABEL = 0.95
"""The held-out balanced accuracy from which one column counts as the label itself."""
FOLDS = 5


def clinical_headings(rows: pd.DataFrame) -> list[str]:
    return [str(name).removeprefix(CLINICAL) for name in rows if str(name).startswith(CLINICAL)]


def clinical_cells(rows: pd.DataFrame, headings: Sequence[str], source: str) -> pd.DataFrame:
    """The rows' `clinical:` columns with these headings, whatever their case and spacing, in this order."""
    found = {heading(name): CLINICAL + name for name in clinical_headings(rows)}
    if lacking := [f'"{name}"' for name in headings if heading(name) not in found]:
        raise InputError(f"{source} lacks the clinical column {some(lacking)}. Add it with --clinical.")
    return rows[[found[heading(name)] for name in headings]].set_axis(list(headings), axis=1)


def check_columns(cells: pd.DataFrame, truth: Indices, groups: Indices, allowed: Iterable[str]) -> list[str]:
    """Refuse a column that all but repeats the label. Gives notes on cells that cannot be used."""
    notes, allowed = [], set(map(heading, allowed))
    for name in map(str, cells):
        plain = plain_cells(cells[name])
        rule = column_rule(plain)
        filled = (plain != "") & ~np.isin(plain, list(NO_NUMBER))
        if "median" in rule:
            values = numbers_in(plain, rule)
            if unread := int((filled & np.isnan(values)).sum()):
                notes.append(
                    f"The clinical column {name} holds numbers, and {counted(unread, 'cell')} of other text "
                    "that counted as gaps."
                )
        else:
            values = _category_numbers(plain)
            if (filled & ~np.isin(plain, rule["categories"])).sum() > filled.sum() / 2:
                notes.append(
                    f"Most cells of the clinical column {name} are neither numbers nor common categories, "
                    "so it adds little. Give dates as numbers, and free text as a few categories."
                )
        # Numbers get a few cuts only, or the tree would learn their noise.
        leaves = 2 * int(truth.max() + 1) if "median" in rule else None
        if (score := _score_alone(values, truth, groups, leaves)) < REPEATS_LABEL:
            continue
        found = f"The clinical column {name} all but repeats the label: alone it scores {100 * score:.0f} %."
        if heading(name) not in allowed:
            raise InputError(
                f"{found} If it is known only after the diagnosis, leave it out of --clinical. If it is a "
                f"fair test, pass --allow-column '{name}'."
            )
        notes.append(f"{found} It was kept by --allow-column.")
    return notes


def _category_numbers(cells: Vector) -> Vector:
    """Categories as numbers, with a category that occurs once, which tells nothing new, as a gap."""
    codes = pd.factorize(cells)[0]
    return np.where(np.bincount(codes)[codes] > 1, codes, np.nan)


def _score_alone(values: Vector, truth: Indices, groups: Indices, leaves: int | None) -> float:
    """The balanced accuracy, on held-out groups, of a tree that sees one column."""
    from sklearn.tree import DecisionTreeClassifier

    predicted = np.full(len(truth), -1)
    for train, held in inner_splits(truth, groups, FOLDS, 0):
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=0)
        predicted[held] = tree.fit(values[train, None], truth[train]).predict(values[held, None])
    scored = predicted >= 0
    return balanced_accuracy(truth[scored], predicted[scored], truth.max() + 1) if scored.any() else 0.0
