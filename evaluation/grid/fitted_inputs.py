"""The views that are fitted inside a fold before any fusion: pooled bags, and coded clinical columns."""

import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.arrays import Indices, Matrix
from ...core.digests import digest_of
from ...core.errors import DamageError
from ...fusion.pooling.registry import MEAN, make_pooling
from ...store.feature_store import FeatureStore
from ...store.format.dataset import CLINICAL
from ..cache import CacheEntry, Shelf, array_digest, code_version
from ..plan.view_sources import ViewSource
from ..units.bags import bag_cells
from ..units.clinical import clinical_cells
from ..units.members import bag_ids
from ..units.stream import StoredBags
from .messages import FusionJob, ids_digest, views_key


@lru_cache(maxsize=1)
def open_store(url: str) -> FeatureStore:
    """A worker keeps the store open from fold to fold, and so reads each view's indexes once."""
    return FeatureStore(url)


class PoolingError(Exception):
    """A pooling could not be fitted. Its candidates fail, and the others go on."""

    def __init__(self, reason: Exception) -> None:
        super().__init__(reason)
        self.reason = reason


class FittedInput(NamedTuple):
    rows: Matrix
    """The held-out rows, then the training rows, then each of their augmented copies in turn."""
    blocks: tuple[int, ...]
    seconds: float = 0.0
    estimator: Any = None
    """None where the rows came from the cache."""


@dataclass
class FoldRows:
    """The dataset's rows behind a job's held-out and then training units. They are read when first needed."""

    job: FusionJob
    headings: tuple[str, ...]
    """Of the clinical columns that are wanted."""

    @cached_property
    def store(self) -> FeatureStore:
        return open_store(self.job.sample.store)

    @cached_property
    def table(self) -> pd.DataFrame:
        """`id`, `outside`, and the clinical cells as `clinical:<heading>`."""
        sample, parts = self.job.sample, []
        for outside, name in enumerate(sample.datasets):
            rows = self.store.dataset(name).rows
            cells = clinical_cells(rows, self.headings, name).add_prefix(CLINICAL)
            parts.append(cells.assign(id=rows["id"], outside=bool(outside)))
        every = pd.concat(parts, ignore_index=True)
        positions = sample.members.positions if sample.members else np.r_[sample.test, sample.train]
        if positions.max() < len(every):
            table = every.iloc[positions].reset_index(drop=True)
            ids = (
                bag_ids(pa.array(table["id"]), sample.members.sizes)
                if sample.members
                else table["id"].tolist()
            )
            if ids_digest(ids) == sample.ids:
                return table
        raise DamageError(
            f"Images were removed from {sample.datasets[0]} during the comparison. Run it again."
        )

    def coded(self, view: ViewSource) -> FittedInput:
        from ...fusion.clinical import ClinicalCoder  # A repeated comparison does without scikit-learn.

        sample = self.job.sample
        cells = clinical_cells(self.table, view.headings, sample.datasets[0])
        if sample.members:
            bags = np.repeat(np.arange(len(sample.members.sizes)), sample.members.sizes)
            cells = pd.DataFrame({name: bag_cells(cells[name], bags) for name in cells})
        coder = ClinicalCoder().fit(cells[len(sample.test) :])
        rows = coder.transform(cells)
        copies = [rows[len(sample.test) :]] * len(view.augmented)
        return FittedInput(np.vstack([rows, *copies]), coder.blocks_, estimator=coder)

    def pooled(self, view: ViewSource, *, cached: bool) -> FittedInput:
        """Pooling reads every row of every bag, so its result is kept for other workers and later runs."""
        job, sample = self.job, self.job.sample
        pooling = make_pooling(job.pooling or MEAN, blocks=view.blocks, seed=job.seed, device=job.device)
        units = np.r_[sample.test, sample.train]
        # A pooling that learns nothing gives the same rows on every fold. They are kept in the bags' order.
        shared = not pooling.learns and not view.augmented
        numbers = [view.digests, view.blocks, array_digest(np.sort(units)), sample.bags_key]
        key = digest_of([numbers if shared else views_key(sample, (view,)), job.pooling_key, code_version()])
        shelf, order = Shelf(self.store.cache_folder, "fused"), np.argsort(units) if shared else None
        if cached and (kept := shelf.get(key)):
            rows = kept.arrays["rows"] if order is None else kept.arrays["rows"][np.argsort(order)]
            return FittedInput(rows, tuple(kept.about["blocks"]), kept.about["seconds"])
        started = time.perf_counter()
        rows = self._pool(pooling, view)
        about = {"blocks": pooling.output_blocks(), "seconds": time.perf_counter() - started}
        shelf.put(key, CacheEntry(about, {"rows": rows if order is None else rows[order]}))
        return FittedInput(rows, **about, estimator=pooling)

    def _pool(self, pooling: Any, view: ViewSource) -> Matrix:
        sample, held = self.job.sample, len(self.job.sample.test)
        assert sample.members
        ids, outside, sizes = self.table["id"], self.table["outside"].to_numpy(), sample.members.sizes

        def bags(first: int, count: int, copies: int) -> StoredBags:
            start, own = int(sizes[:first].sum()), sizes[first : first + count]

            def read(span: slice, copy: int) -> Matrix:
                rows = slice(start + span.start, start + span.stop)
                source = view._replace(hash=view.augmented[copy - 1]) if copy else view
                return source.read(self.store, ids.iloc[rows], outside[rows])

            return StoredBags(read, own, sum(view.blocks), copies)

        copies = 1 + len(view.augmented)
        row_labels: list[Indices] = sample.members.row_labels[held:] * copies
        try:
            train = pooling.fit_transform(
                bags(held, len(sample.train), copies), *self.job.targets, row_labels
            )
            return np.vstack([pooling.transform(bags(0, held, 1)), train])
        except DamageError:
            raise
        except Exception as error:
            raise PoolingError(error) from error
