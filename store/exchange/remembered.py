"""The columns that flags named, which a later reading for the same dataset or model need not name again."""

import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from ...core.errors import InputError
from ...core.settings.base import flag
from ...core.settings.sources import ColumnSettings
from ..format.dataset import Dataset
from ..patients.record import Record
from ..tabular.spelling import heading

KEY = "import_columns"
_FLAGS = ("label_column", "group_column", "site_column", "clinical", "allow_column")

Given = TypeVar("Given", bound=ColumnSettings)
Value = TypeVar("Value")


def columns_to_remember(settings: ColumnSettings, before: Dataset | None) -> dict[str, Any]:
    """For a dataset's `about`, from the settings with which it was read.

    A position is not remembered, as it may be another column's next time. Nor is a label column that was
    absent this time, since the labels have come from elsewhere.
    """
    used = {"label_column": settings.label_column}
    settings, named = with_remembered_columns(settings, before).model_copy(update=used), {}
    for name in _FLAGS:
        value = getattr(settings, name)
        if names := [
            n for n in (value if isinstance(value, list) else [value]) if n and not re.fullmatch(r"-?\d+", n)
        ]:
            named[name] = names
    return {KEY: named} if named else {}


def with_remembered_columns(
    settings: ColumnSettings, before: Dataset | None, present: Collection[str] | None = None
) -> ColumnSettings:
    """The settings with the dataset's earlier choice of columns, or of those whose headings are `present`."""
    about = before.about if before else {}
    earlier = about.get(KEY, {}) | {"ignore_column": Record.of(about).ignored_columns}
    single = [name for name in (settings.label_column, settings.group_column, settings.site_column) if name]
    renamed = set(
        map(heading, [*single, *settings.clinical, *settings.allow_column, *settings.ignore_column])
    )
    update: dict[str, Any] = {}
    for field in (*_FLAGS, "ignore_column"):
        names = [name for name in earlier.get(field, []) if heading(name) not in renamed]
        names = [name for name in names if present is None or heading(name) in present]
        if isinstance(given := getattr(settings, field), list):
            update[field] = [*names, *given]
        elif names and not given and not (field == "group_column" and settings.pattern):
            update[field] = names[0]
    return settings.model_copy(update=update)


def without_label_column(about: dict[str, Any]) -> dict[str, Any]:
    """A dataset's `about` once its labels no longer come from the column that it remembers."""
    others = {name: value for name, value in about.get(KEY, {}).items() if name != "label_column"}
    return {key: value for key, value in about.items() if key != KEY} | ({KEY: others} if others else {})


def read_as_before(settings: Given, earlier: dict[str, Any], read: Callable[[Given], Value]) -> Value:
    """Read with these `earlier` settings too, less any whose flag the data's refusal names."""
    try:
        return read(settings.model_copy(update=earlier))
    except InputError as error:
        if not (refused := next((name for name in earlier if flag(name) in str(error)), None)):
            raise
    return read_as_before(settings, {name: earlier[name] for name in earlier if name != refused}, read)


def earlier_label(settings: ColumnSettings, before: Dataset | None) -> dict[str, Any]:
    """The dataset's earlier --label-column as a setting, unless another flag has taken its place."""
    name = with_remembered_columns(settings, before).label_column
    return {"label_column": name} if name != settings.label_column else {}
