"""Applying a comparison's saved model to images. Cached features are used, and nothing is stored."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Matrix
from ..core.errors import DamageError, InputError, some
from ..core.progress import progress
from ..core.settings import PredictSettings
from ..evaluation.model import SavedModel, load_model, refit_candidate
from ..evaluation.spreadsheet import write_csv
from ..extractors.engine import Engine
from ..extractors.filling import check_exposure, identified, jobs_for, unreadable, with_failures
from ..extractors.plans import Models, Plan, facts_plan
from ..extractors.specs import ViewSpec
from ..store.feature_store import FeatureStore
from ..store.listing import Listing
from ..store.sources import list_source


@dataclass
class Prediction:
    out: Path
    candidate: str
    table: pd.DataFrame
    """As written: `path`, `prediction`, `p_<class>`, `unfamiliar`, and `error` for an unreadable image."""
    counts: dict[str, int]
    computed: int
    notes: list[str]


def predict_images(settings: PredictSettings) -> Prediction:
    out = settings.out or Path("predictions.csv")
    if out.is_dir() or out.resolve() == settings.data.resolve():
        raise InputError(f"--out {out} is a folder or the data itself. Name a new CSV file.")
    model, listing = chosen_model(settings), list_source(settings, skip=[settings.results])
    rows, computed, notes = classify(model, listing, settings)
    shown = [name for name in ("path", "box", "label") if (rows[name] != "").any()]
    table = rows[[*shown, "prediction", *(f"p_{name}" for name in model.classes), "unfamiliar", "error"]]
    write_csv(table, out)
    counts = {name: int((rows["prediction"] == name).sum()) for name in model.classes}
    return Prediction(out, model.candidate.label, table, counts, computed, notes)


def chosen_model(settings: PredictSettings) -> SavedModel:
    if settings.candidate:
        return refit_candidate(settings.results, settings.candidate, FeatureStore(settings.store))
    return load_model(settings.results)


def bit_depth_of(model: SavedModel) -> int | None:
    return next(iter(model.views.values()))["spec"]["bit_depth"]


def classify(
    model: SavedModel, listing: Listing, settings: PredictSettings
) -> tuple[pd.DataFrame, int, list[str]]:
    """The listing's rows with the model's columns, how many had to be computed, and what to tell the user."""
    if imported := [name for name, view in model.views.items() if not view["spec"]]:
        raise InputError(
            f"The model was trained on imported features ({some(imported)}), which fusebank cannot compute "
            "from images. In Python, pass them to fusebank.evaluation.model.load_model(RESULTS).predict."
        )
    rows = identified(listing.rows)
    features, failed, computed = _features(model, rows, settings)
    rows = with_failures(rows, failed)
    good = (rows["error"] == "").to_numpy()
    problems = unreadable(rows)
    if not good.any():
        raise InputError(f"No image in {settings.data} could be used: {some(problems, 3)}.")
    predicted = model.predict({name: matrix[good] for name, matrix in features.items()})
    rows = rows.join(predicted.set_axis(rows.index[good]).astype({"unfamiliar": "boolean"})).fillna(
        {"prediction": ""}
    )
    notes = [f"{len(problems):,} images could not be read: {some(problems)}."] * bool(problems)
    notes += [f"Passed over, {reason}: {len(paths):,}." for reason, paths in listing.passed_over.items()]
    if len(strange := rows["path"][rows["unfamiliar"].fillna(False)]):
        notes.append(
            f"{len(strange):,} of {good.sum():,} images are far from the training data, "
            f"such as {some(strange, 3)}. "
            "Do not trust their predictions. Are they of another kind, "
            "such as whole fields for a model of cells?"
        )
    return rows, computed, notes


def _features(
    model: SavedModel, rows: pd.DataFrame, settings: PredictSettings
) -> tuple[dict[str, Matrix], dict[str, str], int]:
    store, distinct = FeatureStore(settings.store), rows.drop_duplicates("id").reset_index(drop=True)
    views = {view["hash"]: view for view in model.views.values()}
    matrices = {
        hash: np.zeros((len(distinct), view["stored_columns"]), np.float32) for hash, view in views.items()
    }
    lacking = {hash: (distinct["id"] != "").to_numpy(copy=True) for hash in views}
    for hash in views:
        with suppress(DamageError):
            if (held := store.view(hash).holds(distinct["id"])).any():
                matrices[hash][held] = store.view(hash).read(distinct["id"][held])
                lacking[hash] &= ~held
    place, failed, facts = pd.Index(distinct["id"]), {}, []
    needed = np.any(list(lacking.values()), axis=0)
    if needed.any():
        models = Models()
        plans = [
            facts_plan(bit_depth_of(model)),
            *(_plan(models, views[h]) for h in views if lacking[h].any()),
        ]
        jobs = jobs_for(distinct, np.column_stack([needed, *(lacking[plan.hash] for plan in plans[1:])]))
        engine = Engine(plans, models=models, device=settings.device, threads=settings.workers)
        with progress("Extracting", int(needed.sum())) as advance, closing(engine.run(jobs)) as batches:
            for batch in batches:
                failed |= batch.failed
                facts += batch.vectors.pop(0, {}).values()
                for index, vectors in batch.vectors.items():
                    for id, vector in vectors.items():
                        matrices[plans[index].hash][place.get_loc(id)] = vector
                advance(batch.done)
    if facts:
        check_exposure(
            np.stack(facts),
            cure="This model reads them as it read its training images: save them as those were.",
        )
    order = place.get_indexer(pd.Index(rows["id"]))
    features = {name: matrices[view["hash"]][order] for name, view in model.views.items()}
    return features, failed, int(needed.sum()) - len(failed)


def _plan(models: Models, view: dict[str, Any]) -> Plan:
    spec = ViewSpec.restored(view["spec"])
    plan = models.plans([spec])[0][0]
    if plan.hash != view["hash"]:
        raise InputError(
            f"{spec.name} here is not the view that the model was trained on: its weights, or fusebank's way "
            "of computing it, have changed. Get the same weights, or extract and compare again."
        )
    return plan
