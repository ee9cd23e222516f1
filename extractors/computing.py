"""Computing the views that a dataset's rows lack."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError, some
from ..core.progress import progress
from ..core.settings.extraction import ExtractSettings
from ..store.feature_store import FeatureStore
from ..store.format.dataset import FACTS, Dataset, failed_rows, is_readable, readable_rows
from ..store.format.view import View
from ..store.upkeep.repair import repair
from .engine import Engine
from .exposure import exposure_notes
from .feed.preparing import FileJob
from .filling import fill, jobs_for, tile_rows, unreadable, with_failures
from .plans import Models, facts_plan, sketch_plan
from .specs import ViewSpec


class Computed(NamedTuple):
    rows: pd.DataFrame
    """The given rows, with an `error` for each that failed and the FACTS of the others."""
    entries: dict[str, dict[str, Any]]
    """As `Dataset.views`."""
    helpers: dict[str, Any]
    """The hashes of the `facts` and `sketch` views."""
    views: list[View]
    """All that now hold the rows, the helpers included."""
    files: int
    """How many files had to be computed."""
    notes: list[str]


def compute_views(
    store: FeatureStore,
    rows: pd.DataFrame,
    specs: dict[str, ViewSpec],
    settings: ExtractSettings,
    before: Dataset | None = None,
) -> Computed:
    """Fill these views for the rows of a listing, which have their ids."""
    models = Models()
    planned = dict(zip(specs, models.plans(list(specs.values())), strict=True))
    bit_depth = next(iter(specs.values())).bit_depth
    helpers = [facts_plan(bit_depth)]
    if settings.copies and not tile_rows(readable_rows(rows)).all():
        helpers.append(sketch_plan(bit_depth))
    plans = list({plan.hash: plan for group in [helpers, *planned.values()] for plan in group}.values())

    views = [store.create_view(plan.identity.record) for plan in plans]
    for view in views:
        repair(view, rows["id"])
    lacking = np.column_stack([~view.holds(rows["id"]) for view in views])
    wanted = rows["id"][(rows["id"] != "").to_numpy() & lacking.any(axis=1)]
    retrying = before is not None and bool(wanted.isin(failed_rows(before.rows)["id"]).all())
    engine = Engine(plans, models=models, device=settings.device, threads=settings.workers, retrying=retrying)
    failed = _compute(store, engine, jobs_for(rows, lacking), settings)
    del models, engine
    rows = with_failures(rows, failed)
    readable = is_readable(rows).to_numpy()
    if not readable.any():
        raise InputError(f"No image in {settings.data} could be used: {some(unreadable(rows), 3)}.")

    facts = views[0].read(rows["id"][readable])
    notes = exposure_notes(facts, rows[readable])
    recorded = rows.assign(**dict.fromkeys(FACTS, np.float32("nan")))
    recorded.loc[readable, list(FACTS)] = facts[:, : len(FACTS)]
    entries = {
        key: {"hash": own.hash, "augmented": [plan.hash for plan in copies], "spec": specs[key].stored()}
        for key, (own, *copies) in planned.items()
    }
    files = set(rows["file"][np.any(lacking, axis=1)]) - set(rows["file"][~readable])
    return Computed(recorded, entries, {plan.kind: plan.hash for plan in helpers}, views, len(files), notes)


def _compute(
    store: FeatureStore, engine: Engine, jobs: list[FileJob], settings: ExtractSettings
) -> dict[str, str]:
    with progress("Extracting", sum(len(job.rows) for job in jobs)) as advance:
        if not settings.scheduler or not jobs:
            return fill(store, engine, jobs, advance)
        from .on_cluster import fill_on_cluster

        return fill_on_cluster(settings.scheduler, store, engine, jobs, advance)
