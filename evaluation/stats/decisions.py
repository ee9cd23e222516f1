"""Probabilities and yes-or-no calls for held-out rows, from rules that never saw those rows."""

from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Indices, Matrix, Vector
from .calibration import Calibration
from .clinical_question import ClinicalQuestion
from .operating_point import OperatingPoint


class Decisions(NamedTuple):
    chances: Matrix
    """(rows, classes), with all classes taken as equally common."""
    called: Vector
    """Whether each row is called positive. None is, where no class counts as positive."""


class DecisionRule(NamedTuple):
    """What is learnt from a model's held-out (rows, classes) scores."""

    calibration: Calibration
    point: OperatingPoint | None

    @classmethod
    def fit(cls, scores: Matrix, truth: Indices, question: ClinicalQuestion) -> Self:
        calibration = Calibration.fit(scores, truth) if len(truth) else Calibration()
        if not question.positive:
            return cls(calibration, None)
        return cls(calibration, OperatingPoint.fit(calibration.probabilities(scores), truth, question))

    def decide(self, scores: Matrix) -> Decisions:
        chances = self.calibration.probabilities(scores)
        return Decisions(chances, self.point.calls(chances) if self.point else np.zeros(len(scores), bool))


def cross_fitted(scores: Matrix, truth: Indices, parts: Indices, question: ClinicalQuestion) -> Decisions:
    """Each part of the rows is decided by a rule fitted on the other parts."""
    chances, called = np.empty(scores.shape), np.empty(len(scores), bool)
    for held in (parts == number for number in np.unique(parts)):
        chances[held], called[held] = DecisionRule.fit(scores[~held], truth[~held], question).decide(
            scores[held]
        )
    return Decisions(chances, called)
