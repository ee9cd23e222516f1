"""Single images and regions, each with a map of the parts that moved its prediction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Indices, Matrix, Vector
from ...core.progress import progress
from ...core.settings.explaining import ExplainSettings
from ...evaluation.saved.predictor import SavedModel
from ...evaluation.stats.metrics import margins
from ...evaluation.units.bags import IMAGE
from ...evaluation.units.clinical import CLINICAL_VIEW, clinical_cells
from ...extractors.engine import Engine
from ...extractors.images.decode import UnreadableImage
from ...extractors.images.heat import fit_to_side, scale_evidence, with_map
from ...extractors.images.reading import read_row
from ...extractors.occlusion import covered_features, search_pictures
from ...extractors.plans import Models
from ...report.explanation import Closeup
from ..prediction import bit_depth_of
from .folder import Folder, file_name
from .similar import model_columns

SIDE = 336
IMAGES_A_CORE = 8
TELLING_LOSS = 0.5
"""A map is drawn at full strength where one window moves the class's lead by this share."""


class ExplainedRow(NamedTuple):
    row: int
    closeup: Closeup
    features: Vector
    """The model's columns of the picture as it is."""
    shown: Matrix | None
    """The map as it is drawn, from -1 to 1."""


class Closeups:
    def __init__(self, model: SavedModel, settings: ExplainSettings, folder: Folder, models: Models) -> None:
        self.model, self.folder = model, folder
        self.hashes = list(dict.fromkeys(view["hash"] for view in model.views.values()))
        plans = {view["hash"]: models.saved_plan(view) for view in model.views.values()}
        self.engine = Engine(
            list(plans.values()), models=models, device=settings.device, threads=settings.workers
        )
        self.problems: list[str] = []

    def of(self, rows: pd.DataFrame, classes: Indices) -> Iterator[ExplainedRow]:
        """Draw identified rows, each with the evidence for its class. Those that fail go to `problems`."""
        size = IMAGES_A_CORE * self.engine.threads
        with progress("Explaining", len(rows)) as advance:
            for start in range(0, len(rows), size):
                yield from self._of_batch(rows.iloc[start : start + size], classes[start : start + size])
                advance(len(classes[start : start + size]))

    def _of_batch(self, rows: pd.DataFrame, classes: Indices) -> Iterator[ExplainedRow]:
        plain, failed = covered_features(self.engine, rows, [[None]] * len(rows))
        # The tiles of a slide are its map already.
        (mapped,) = np.nonzero((rows["box"] == "").to_numpy() | (self.model.unit == IMAGE))
        leads, chances = self._score(plain, rows, classes, 1)
        searches = {}

        def drops(features: list[Matrix], each: int) -> Matrix:
            return leads[mapped] - self._score(features, rows.iloc[mapped], classes[mapped], each)[0]

        if len(mapped):
            found, failures = search_pictures(self.engine, rows.iloc[mapped], drops)
            searches = dict(zip(mapped.tolist(), found, strict=True))
            failed |= {int(mapped[number]): reason for number, reason in failures.items()}
        columns = model_columns(self.model, self._by_view_name(plain))
        for number, (index, row) in enumerate(zip(rows.index, rows.to_dict("records"), strict=True)):
            try:
                if number in failed:
                    raise UnreadableImage(failed[number])
                image = fit_to_side(read_row(row["file"], row["id"], bit_depth_of(self.model)), SIDE)
            except UnreadableImage as error:
                self.problems.append(f"{row['path']} ({error})")
                continue
            name, shown = file_name(index, row["path"]), None
            closeup = Closeup(
                row["path"], row["box"], self.model.classes[classes[number]], self.folder.picture(name, image)
            )
            if number in searches:
                evidence, shares = (
                    searches[number].evidence(),
                    searches[number].drops / max(abs(leads[number, 0]), 1e-12),
                )
                # Where no one part decides, noise at full strength would look like a finding.
                shown = scale_evidence(evidence) * min(1, np.abs(shares).max() / TELLING_LOSS)
                closeup.overlay = self.folder.picture(f"{name}-map", with_map(image, shown))
                closeup.map = self.folder.map(name, evidence)
                y, x = (np.array(divmod(evidence.argmax(), len(evidence))) + 0.5) / len(evidence)
                closeup.peak = (round(float(x), 3), round(float(y), 3)) if evidence.max() > 0 else None
                closeup.probability, closeup.lost = float(chances[number, 0]), float(shares.max())
            yield ExplainedRow(index, closeup, columns[number], shown)

    def _by_view_name(self, features: list[Matrix]) -> dict[str, Matrix]:
        return {name: features[self.hashes.index(view["hash"])] for name, view in self.model.views.items()}

    def _score(
        self, features: list[Matrix], rows: pd.DataFrame, classes: Indices, each: int
    ) -> tuple[Matrix, Matrix]:
        """(rows, each): the lead of each row's class over the others, and its probability.

        A model of slides or patients scores each picture as if it were the only one.
        """
        model, owners = self.model, np.repeat(np.arange(len(rows)), each)
        inputs: dict[str, object] = dict(self._by_view_name(features))
        if model.reading.clinical:
            inputs[CLINICAL_VIEW] = clinical_cells(rows, model.reading.clinical, "The data").iloc[owners]
        scores, unfamiliar = model.score(inputs, None if model.unit == IMAGE else np.arange(len(owners)))
        chances = model.table(scores, unfamiliar)[[f"p_{name}" for name in model.classes]].to_numpy()
        own = np.arange(len(owners)), classes[owners]
        return margins(scores)[own].reshape(-1, each), chances[own].reshape(-1, each)
