"""The store as programs use it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace as changed
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..core.arrays import Indices, Matrix
from ..core.errors import DamageError
from ..core.settings.base import default_store
from .format.commits import commit
from .format.dataset import LAST, Dataset, Features, is_readable, keep_rows, readable_rows, table
from .format.history import view_hashes
from .format.storage import Storage
from .format.tombstones import RemovedError, Tombstones
from .format.version_rows import read_dataset
from .format.versions import choose_version, named_history, open_history
from .format.view import View, among_files, id_array
from .listing import overview
from .patients.groups import merged_groups
from .starting_point import require_nothing_forgotten, starting_point
from .upkeep.admission import admit
from .upkeep.purge import purge
from .upkeep.repair import repair

T = TypeVar("T")


class FeatureStore:
    """Datasets and their features, in a folder or at any URL that fsspec opens.

    >>> features = FeatureStore("fusebank-store").load("herlev")
    >>> features.views["resnet18"], features.labels, features.groups
    """

    def __init__(self, url: str | os.PathLike[str] | None = None) -> None:
        self.storage = Storage(url or default_store())
        self._views: dict[str, View] = {}
        self._unread: dict[str, DamageError] = {}
        """The datasets that `current` gave without their rows, with the reason."""

    @property
    def url(self) -> str:
        return self.storage.url

    @property
    def cache_folder(self) -> Path:
        """This user's cache for this store. A removal clears its `results`."""
        return self.storage.cache_folder

    def ls(self) -> list[dict[str, Any]]:
        return overview(self.storage)

    def dataset(self, name: str) -> Dataset:
        """The rows and view names of `NAME` or `NAME@VERSION`, without the features."""
        name, _, version = name.partition("@")
        history = named_history(self.storage, name)
        return history.retrying(lambda now: read_dataset(now, choose_version(now, version)))

    def view(self, hash: str) -> View:
        return self._views.setdefault(hash, View(self.storage, hash))

    def create_view(self, identity: dict[str, Any]) -> View:
        return self.view(View.create(self.storage, identity).hash)

    def tombstones(self) -> Tombstones:
        return Tombstones.read(self.storage)

    def consistently(self, read: Callable[[], T]) -> T:
        """`read()`, run again if a removal took rows from under it. It then sees the store as it is after."""
        while True:
            before = self.tombstones()
            try:
                return read()
            except DamageError:
                if self.tombstones() == before:
                    raise

    def load(self, name: str, views: Sequence[str] | None = None, *, augmented: bool = False) -> Features:
        """A dataset's readable rows with their verified features, for all its views or the named ones."""
        return self.consistently(lambda: self._load(name, views, augmented))

    def _load(self, name: str, views: Sequence[str] | None, augmented: bool) -> Features:
        dataset = self.dataset(name)
        rows = readable_rows(dataset.rows).reset_index(drop=True)
        features = Features(
            dataset, rows.assign(given_group=rows["group"], group=merged_groups(rows)), {}, {}, {}
        )
        for asked in dataset.view_names(
            ["*"] if views is None else [views] if isinstance(views, str) else views
        ):
            entry, last = dataset.views[asked.removesuffix(LAST)], asked.endswith(LAST)
            view = self.view(entry["hash"])
            try:
                features.views[asked] = view.read(rows["id"], last=last)
                if augmented and entry.get("augmented"):
                    features.augmented[asked] = [
                        self.view(h).read(rows["id"], last=last) for h in entry["augmented"]
                    ]
            except RemovedError:
                raise
            except DamageError as error:
                raise DamageError(f"The view {asked} of {dataset.name} is damaged. {error}") from None
            features.blocks[asked] = view.blocks[-1:] if last else view.blocks
            features.identities[asked] = view.record
        return features

    def current(self, name: str, *, replace: bool = False) -> tuple[Dataset | None, tuple[str, ...]]:
        """For a writer: the dataset to build on, if there is one to keep, and the versions to follow."""
        history = open_history(self.storage, name, cached=False)
        self._unread.pop(name, None)
        if replace:
            return None, tuple(history.newest)
        dataset, parents, problem = starting_point(history)
        if problem:
            self._unread[name] = problem
        return dataset, parents

    def admit(self, name: str, rows: Any) -> Indices:
        """A mask of the rows that may be stored: all but removed images, and pictures of removed patients.

        Call it once the rows have their ids and groups, and before their features are computed.
        """
        return admit(self.storage, name, rows)

    def commit(self, dataset: Dataset) -> Dataset:
        """Record a dataset whose features are all written, as the version after its `parents`."""
        before, rows = self.tombstones(), table(dataset.rows)
        dataset = changed(dataset, rows=keep_rows(rows, self.admit(dataset.name, rows)))
        if problem := self._unread.get(dataset.name):
            require_nothing_forgotten(self.storage, dataset, problem)
        version = commit(self.storage, dataset, lambda: self._require_features(dataset))
        if self.tombstones() != before:  # A patient may have been removed while their pictures came in.
            self.admit(dataset.name, rows)
            purge(self.storage)
        self._require_features(dataset)
        return self.dataset(f"{dataset.name}@{version}")

    def _require_features(self, dataset: Dataset) -> None:
        """Removing another dataset can take the features that a writer counted on."""
        if not self.tombstones().drops.by_name:
            return
        ids = id_array(dataset.rows["id"][is_readable(dataset.rows)])
        for hash in view_hashes(dataset.views, dataset.about):
            absent = ids.filter(~self.view(hash).holds(ids))
            if not among_files(absent, self.tombstones().images).all():
                raise RemovedError(
                    f"Features of {dataset.name} were removed with another dataset or view while it was "
                    "being stored. Extract or import it again."
                )

    def put(self, identity: dict[str, Any], ids: Sequence[str], rows: Matrix) -> View:
        """Store those of these rows that the view lacks."""
        view = self.create_view(identity)
        repair(view, ids)
        first = np.sort(np.unique(np.asarray(ids), return_index=True)[1])
        new = first[~view.holds(ids)[first]]
        for start in range(0, len(new), view.segment_rows):
            part = new[start : start + view.segment_rows]
            view.write([ids[int(row)] for row in part], rows[part])
        return view

    def add_features(
        self,
        name: str,
        views: Mapping[str, Matrix],
        rows: Any,
        blocks: Mapping[str, Sequence[int]] | None = None,
        *,
        group_kind: str = "group",
        replace: bool = True,
    ) -> Dataset:
        """Store features made elsewhere, as a dataset with the columns in `rows` (path, label, group, split).

        A row's id is the hash of its numbers in all the views, so identical rows count as copies.
        """
        from .exchange.imported import add_features

        return add_features(self, name, views, rows, blocks, group_kind=group_kind, replace=replace)

    def parents_for(self, name: str, ids: Sequence[str], *, replace: bool) -> tuple[str, ...]:
        """The versions that imported rows are to follow. Unrelated rows may not take a dataset's name."""
        before, parents = self.current(name, replace=replace)
        if before:
            before.require_overlap(ids)
        return parents
