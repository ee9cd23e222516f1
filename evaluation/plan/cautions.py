"""What a reader must know about the data and the views before trusting a score."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ...core.errors import counted, some
from ...store.format.dataset import copy_pairs, readable_rows
from ...store.patients.codes import marker_columns
from ..outcome import Copy
from .cohort import Cohort

GIANT_SHARE = 0.1
GIANT_TIMES_USUAL = 5


def cautions(cohort: Cohort, used: Indices) -> list[str]:
    """Whole sentences about the cohort, of which the rows `used` take part."""
    images, shown = cohort.by_image, used
    if cohort.members:
        shown = np.flatnonzero(images.rows["position"].isin(cohort.members.only(used).positions))
    return [*_about_views(images, shown), *_about_copies(images), *_about_groups(cohort, used)]


def copies_found(cohort: Cohort) -> list[tuple[Copy, Copy]] | None:
    """Confirmed copies and identical files, or None where a dataset was not searched."""
    if not all(dataset.rows["searched"].any() for dataset in cohort.datasets):
        return None
    readable = [readable_rows(dataset.rows) for dataset in cohort.datasets]
    return [
        (Copy(*a), Copy(*b))
        for rows in readable
        for a, b in rows[list(Copy._fields)].to_numpy(object)[_pairs_to_show(rows)]
    ]


def _pairs_to_show(rows: pd.DataFrame) -> Indices:
    """As `copy_pairs`, but a slide or field under two names is one pair, and not one for each tile."""
    pairs = copy_pairs(rows)
    named = pd.DataFrame(rows[["path", "label"]].to_numpy(object)[pairs].reshape(-1, 4))
    return pairs[~named.duplicated() | (named[0] == named[2])]


def _about_views(cohort: Cohort, used: Indices) -> Iterator[str]:
    for dataset in cohort.datasets:
        if dataset.about.get("synthetic"):
            yield f"The images of {dataset.name} are synthetic. The scores say nothing about real ones."
    identities = {name: cohort.identity(name) for name in cohort.views}
    if random := [name for name, found in identities.items() if found.random_weights]:
        yield (
            f"{some(random, 10)} ran with random weights. Do not quote these scores as a pretrained model's."
        )
    for name, identity in identities.items():
        known = identity.pretrained_on
        if seen := known and int(cohort.rows["id"].iloc[used].str[:8].isin(known).sum()):
            yield (
                f"The encoder of {name} was pretrained, without labels, on {seen:,} of the {len(used):,} "
                "images evaluated here. It may do worse on images that it has not seen."
            )


def _about_copies(cohort: Cohort) -> Iterator[str]:
    pairs = _pairs_to_show(cohort.rows)
    clashes = pairs[cohort.truth[pairs[:, 0]] != cohort.truth[pairs[:, 1]]]
    if len(clashes):
        paths = cohort.rows["path"].to_numpy(object)
        examples = some((f'"{a}" and "{b}"' for a, b in paths[clashes]), 3)
        yield (f"The labels differ within {counted(len(clashes), 'pair')} of copies: {examples}.")


def _about_groups(cohort: Cohort, used: Indices) -> Iterator[str]:
    rows = cohort.rows.iloc[used]
    sizes = rows["group"].value_counts()
    if sizes.iloc[0] > max(GIANT_SHARE * len(rows), GIANT_TIMES_USUAL * sizes.iloc[1:].median()):
        yield (
            f'The group "{sizes.index[0]}" holds {sizes.iloc[0]:,} of the {len(rows):,} rows, so the '
            "folds are uneven and the score leans on it. Check the groups, and the copies that may have "
            "joined them."
        )
    has_group = rows[["given_group", *marker_columns(rows)]].ne("").any(axis=1).groupby(rows["label"]).any()
    if has_group.any() and not has_group.all():
        yield (
            f"The patients of {some(has_group.index[~has_group])} are unknown, unlike those of the other "
            "classes. If one of them gave several images, the score may be too high."
        )
