"""A fitted candidate, applied to the features of new images, slides or patients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.arrays import Indices, Matrix
from ...core.errors import InputError, some
from ...store.exchange.column_names import in_column_order
from ...store.format.dataset import CLINICAL, LAST
from ..outcome import Candidate
from ..stats.calibration import Calibration
from ..stats.metrics import margins
from ..stats.operating_point import OperatingPoint
from ..units.bags import IMAGE, bag_cells
from ..units.clinical import clinical_cells
from .memory import Reading, TrainedOn

ROWS_AT_ONCE = 4096
NUMBERS_AT_ONCE = 2**24


def fused_scores(estimators: Mapping[str, Any], joined: Matrix) -> Matrix:
    """The classifier's scores for rows as the fusion takes them."""
    return estimators["classifier"].class_scores(estimators["fusion"].transform(joined))


@dataclass(frozen=True)
class SavedModel:
    """`features` map each view's name to its matrix, and `clinical` to a DataFrame of typed cells.

    The first seven fields are as in `Description`.
    """

    candidate: Candidate
    classes: list[str]
    views: dict[str, dict[str, Any]]
    calibration: Calibration
    operating_point: OperatingPoint | None
    reading: Reading
    trained_on: TrainedOn
    estimators: dict[str, Any]
    """`fusion`, `classifier`, `novelty`, and `inputs`: by view, its pooling or its clinical coder."""

    @property
    def unit(self) -> str:
        return self.reading.unit

    def predict(self, features: Mapping[str, Any], bags: ArrayLike | None = None) -> pd.DataFrame:
        """`prediction`, `p_<class>` and `unfamiliar` for each row, and `positive` if --positive was given.

        A model of slides or patients needs `bags`, the slide or patient of each row. It gives one row for
        each of them, with their names as the index.
        """
        if (bags is None and self.candidate.pooling) or (bags is not None and self.unit == IMAGE):
            wanted = "no bags" if self.unit == IMAGE else f"bags=, with the {self.unit} of each row"
            raise InputError(f"This model predicts for each {self.unit}. Pass {wanted}.")
        if bags is None:
            return self.table(*self.score(features))
        codes, names = pd.factorize(np.asarray(bags), use_na_sentinel=False)
        return self.table(*self.score(features, codes)).set_axis(pd.Index(names, name=self.unit))

    def score(self, features: Mapping[str, Any], bags: Indices | None = None) -> tuple[Matrix, Indices]:
        """The classifier's (units, classes) scores and whether each unit is unfamiliar.

        `bags` numbers each row's bag from zero.
        """
        return self._score(list(self._inputs(features, bags).values()))

    def _score(self, parts: list[Matrix]) -> tuple[Matrix, Indices]:
        scores, unfamiliar = np.empty((len(parts[0]), len(self.classes))), np.empty(len(parts[0]), bool)
        for start in range(0, len(scores), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            joined = np.hstack([part[rows] for part in parts])
            scores[rows] = fused_scores(self.estimators, joined)
            unfamiliar[rows] = self.estimators["novelty"].unfamiliar(joined)
        return scores, unfamiliar

    def table(self, scores: Matrix, unfamiliar: Indices) -> pd.DataFrame:
        """What `score` found, as `predict` gives it."""
        chances, point, calls = self.calibration.probabilities(scores), self.operating_point, {}
        if point:
            calls = {"positive": point.calls(chances)}
            # The prediction is the likeliest class on the side that the threshold chose.
            inside = np.isin(np.arange(len(self.classes)), point.positive)
            scores = np.where(inside == calls["positive"][:, None], scores, -np.inf)
            chances = point.probabilities(chances)
        columns = {f"p_{name}": column for name, column in zip(self.classes, chances.T, strict=True)}
        predicted = np.array(self.classes)[scores.argmax(axis=1)]
        return pd.DataFrame({"prediction": predicted, **calls, **columns, "unfamiliar": unfamiliar})

    def evidence(self, features: Mapping[str, Any]) -> Matrix:
        """(rows, classes) for the rows of one slide or patient: higher where a row speaks more for a class.

        A model of images gives each row's own lead over its other classes. A learnt pooling gives its own
        scores of the rows. Under `mean` and `spread` it is how the model's answer on an average training
        bag changes when that bag is moved towards the row.
        """
        return margins(self.score(features)[0]) if self.unit == IMAGE else self.examine(features)[2]

    def examine(self, features: Mapping[str, Any]) -> tuple[Matrix, Indices, Matrix]:
        """What `score` and `evidence` give for the rows of one slide or patient, which are pooled once."""
        count = len(self._columns(self.candidate.views[0], features))
        own = self._inputs(features, np.zeros(count, np.intp))
        rows = {name: self._columns(name, features) for name in self.views}
        evidence = self._evidence(rows, own, count) if rows else np.zeros((count, len(self.classes)))
        return *self._score(list(own.values())), evidence

    def _evidence(self, rows: dict[str, Matrix], own: dict[str, Matrix], count: int) -> Matrix:
        poolings = self.estimators["inputs"]
        edges = np.cumsum([part.shape[1] for part in own.values()])
        average = dict(
            zip(own, np.split(self.estimators["novelty"].scaling[0][None], edges[:-1], 1), strict=True)
        )
        neutral = self._leads(average)
        if poolings[next(iter(rows))].learns:
            # A view counts as much as its pooled row moves the answer.
            pulls = np.array(
                [np.abs(self._leads(average | {v: own[v]}) - neutral).max() + 1e-9 for v in rows]
            )
            return np.average([poolings[v].evidence(rows[v]) for v in rows], axis=0, weights=pulls)
        # A bag's mean varies by about this share of what its rows do.
        share, step, found = count**-0.5, max(1, NUMBERS_AT_ONCE // int(edges[-1])), []
        for start in range(0, count, step):
            moved = {
                v: poolings[v].moved_towards(average[v][0], rows[v][start : start + step], share)
                for v in rows
            }
            found.append(self._leads(average | moved) - neutral)
        return np.vstack(found)

    def _leads(self, parts: dict[str, Matrix]) -> Matrix:
        """Each class's lead over the others. A part with one row counts for all the rows."""
        count = max(map(len, parts.values()))
        joined = np.hstack([np.broadcast_to(part, (count, part.shape[1])) for part in parts.values()])
        return margins(fused_scores(self.estimators, joined))

    def _inputs(self, features: Mapping[str, Any], bags: Indices | None) -> dict[str, Matrix]:
        """What the fusion takes, view by view, with one row a unit."""
        given = {name: self._columns(name, features) for name in self.candidate.views}
        if len({len(part) for part in (*given.values(), *([] if bags is None else [bags]))}) > 1:
            counts = some(map(len, given.values())) + ("" if bags is None else f", and bags has {len(bags)}")
            raise InputError(f"The views must have the same rows. They have {counts}.")
        parts = {}
        for name, part in given.items():
            if name not in self.views:
                cells = part if bags is None else np.column_stack([bag_cells(part[c], bags) for c in part])
                part = self.estimators["inputs"][name].transform(cells)
            elif bags is not None:
                members = pd.Series(bags).groupby(bags).indices
                part = self.estimators["inputs"][name].transform([part[rows] for rows in members.values()])
            parts[name] = part
        return parts

    def _columns(self, name: str, features: Mapping[str, Any]) -> Any:
        given = features.get(name, features.get(name.removesuffix(LAST)))
        if given is None:
            raise InputError(f"The model needs the view {name}. It was given: {some(features)}.")
        if not (view := self.views.get(name)):
            return clinical_cells(
                pd.DataFrame(given).add_prefix(CLINICAL), self.reading.clinical, "The table"
            )
        if isinstance(given, pd.DataFrame) and view.get("headings"):
            given = in_column_order(name, given.to_numpy(), list(map(str, given)), view["headings"])
        if np.shape(given)[1:] not in ((view["stored_columns"],), (view["columns"],)):
            raise InputError(
                f"The view {name} has {view['stored_columns']:,} columns, not {np.shape(given)}."
            )
        return np.asarray(given, np.float32)[:, -view["columns"] :]
