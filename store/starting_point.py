"""What a writer builds on: the current version of a dataset, or all of them where there are several."""

import pandas as pd

from ..core.errors import DamageError
from .format.dataset import SOURCE, Dataset, further_columns, table
from .format.history import History, read_history
from .format.storage import REWRITE, Storage
from .format.table_files import lost_removal
from .format.version_rows import read_version


def starting_point(history: History) -> tuple[Dataset | None, tuple[str, ...], DamageError | None]:
    """The dataset so far, the versions to follow, and the damage that left it without some rows, if any."""
    history.require_newest()
    if not history.heads:
        return None, (), None
    tables, problem = [], None
    for head in history.heads:
        try:
            content = read_version(history, head.version)
        except DamageError as error:
            if later := history.changed():
                return starting_point(later)
            problem = error
            continue
        if lost := lost_removal(history.storage, content):
            raise lost
        tables.append(content.rows.copy(deep=False))
    rows = tables.pop() if tables else table({})
    for other in reversed(tables):
        rows = _with_corrections(rows, other)
    views = {key: view for head in history.heads for key, view in head.views.items()}
    return (
        Dataset(history.name, rows, views, history.heads[-1].record["about"]),
        tuple(history.newest),
        problem,
    )


def _is_corrected(rows: pd.DataFrame) -> pd.Series:
    return rows[[name for name in further_columns(rows) if name.startswith(SOURCE)]].ne("").any(axis=1)


def _with_corrections(rows: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """The rows, each replaced by its corrected twin in a version beside it, unless it is corrected too."""
    theirs = other[_is_corrected(other)].drop_duplicates(["id", "path"])
    twin = pd.MultiIndex.from_frame(theirs[["id", "path"]]).get_indexer(
        pd.MultiIndex.from_frame(rows[["id", "path"]])
    )
    taken = (twin >= 0) & ~_is_corrected(rows).to_numpy()
    if not taken.any():
        return rows
    return table(pd.concat([rows[~taken], theirs.iloc[twin[taken]].set_axis(rows.index[taken])]).sort_index())


def require_nothing_forgotten(storage: Storage, dataset: Dataset, problem: DamageError) -> None:
    """Writing again mends a lost table, but only the source's facts come back that way."""
    history = read_history(storage, dataset.name)
    for record in [history.records[version] for version in dataset.parents if version in history.records]:
        corrected = any(name.startswith(SOURCE) for name in record.get("columns", []))
        lost_columns = not set(record.get("columns", [])) <= set(further_columns(dataset.rows))
        if (
            corrected
            or lost_columns
            or (record["about"].get("group_kind") and dataset.rows["group"].eq("").all())
        ):
            raise DamageError(
                f"{str(problem).removesuffix(REWRITE)}It held groups, columns or corrections that this data "
                "does not. Sync from a sound copy, or pass --replace to do without them."
            )
