"""One yes-or-no call from the probabilities of several classes, and how often that call is right."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from ...core.arrays import Indices, Matrix, Vector
from ...core.errors import some
from .clinical_question import ClinicalQuestion
from .intervals import Estimate, class_rates

NEARLY_ZERO = 1e-9


@dataclass(frozen=True)
class OperatingPoint:
    """All its fields are JSON data. `chances` are (rows, classes), as `Calibration.probabilities` gives."""

    positive: Sequence[int]
    """The codes of the classes that count as a finding."""
    shares: Sequence[float]
    """Each class's share of the positive rows, or of the negative rows, in the study."""
    threshold: float | None = None
    """The least `positive_score` that is called positive. With None, the likeliest class decides."""
    sensitivity: float | None = None
    prevalence: float | None = None

    @classmethod
    def fit(cls, chances: Matrix, truth: Indices, question: ClinicalQuestion) -> Self:
        """The highest threshold that is expected to find the wanted share of new positives.

        A new positive falls below the k-th lowest of n held-out ones with probability k / (n + 1).
        """
        inside = np.isin(np.arange(chances.shape[1]), question.positive)
        sizes = np.maximum(np.bincount(truth, minlength=len(inside)), 1)
        shares = (sizes / np.where(inside, sizes[inside].sum(), sizes[~inside].sum())).tolist()
        scores = np.sort(cls(question.positive, shares).positive_score(chances[inside[truth]]))
        threshold = None
        if question.sensitivity and len(scores):
            rank = floor((1 - question.sensitivity) * (len(scores) + 1) + NEARLY_ZERO)
            threshold = float(scores[np.clip(rank, 1, len(scores)) - 1])
        return cls(question.positive, shares, threshold, question.sensitivity, question.prevalence)

    def positive_score(self, chances: Matrix) -> Vector:
        """The probability of a positive class, were half of all rows positive."""
        return self._reweight(chances, 0.5)[:, list(self.positive)].sum(axis=1)

    def calls(self, chances: Matrix) -> Vector:
        """Whether each row is called positive."""
        if self.threshold is None:
            return np.isin(chances.argmax(axis=1), self.positive)
        # Rows that tie with the threshold must not fall below it by rounding.
        return self.positive_score(chances) >= self.threshold * (1 - NEARLY_ZERO)

    def probabilities(self, chances: Matrix) -> Matrix:
        """`chances` for a population with the given prevalence, and unchanged if none was given."""
        return chances if self.prevalence is None else self._reweight(chances, self.prevalence)

    def assumption(self, classes: Sequence[str]) -> str:
        """What `probabilities` assumes, as a sentence."""
        if self.prevalence is None:
            return "The probabilities assume that all classes are equally common."
        mix = ", with the classes on each side mixed as in the study" if len(classes) > 2 else ""
        names = some((classes[code] for code in self.positive), 10)
        return f"The probabilities assume that {100 * self.prevalence:g} % are positive ({names}){mix}."

    def _reweight(self, chances: Matrix, prevalence: float) -> Matrix:
        inside = np.isin(np.arange(len(self.shares)), self.positive)
        weighted = chances * np.multiply(self.shares, np.where(inside, prevalence, 1 - prevalence))
        return weighted / weighted.sum(axis=1, keepdims=True)


def call_rates(
    real: Vector, called: Vector, groups: Indices, prevalence: float | None = None, overlap: float = 1
) -> dict[str, float]:
    """Sensitivity, specificity, PPV and NPV of yes-or-no calls, each with the ends of its interval.

    PPV and NPV are for `prevalence` if one is given, and otherwise for these rows.
    """
    found = class_rates(real[:, None], called[:, None], groups, overlap)
    estimates = {name: column[0] for name, column in found.items()}
    if prevalence is not None:
        sensitivity, specificity = estimates["sensitivity"], estimates["specificity"]
        estimates["ppv"] = _predictive_value(sensitivity, specificity, prevalence)
        estimates["npv"] = _predictive_value(specificity, sensitivity, 1 - prevalence)
    return {key: value for name, each in estimates.items() for key, value in each.named(name).items()}


def _predictive_value(own: Estimate, other: Estimate, prevalence: float) -> Estimate:
    """Bayes' rule, from the share that is right on the call's own side and on the other side.

    The two intervals are combined as independent errors of the logarithm of the likelihood ratio.
    """
    if own.value == 0 and other.value == 1:
        return Estimate(np.nan, np.nan, np.nan)
    true, true_low, true_high = np.log(np.maximum(own, NEARLY_ZERO))
    false, false_high, false_low = np.log(np.maximum(1 - np.array(other), NEARLY_ZERO))
    odds = logit(prevalence) + true - false
    below, above = (
        np.hypot(true - true_low, false_high - false),
        np.hypot(true_high - true, false - false_low),
    )
    return Estimate(*expit([odds, odds - below, odds + above]).tolist())


def describe_calls(
    point: OperatingPoint,
    classes: Sequence[str],
    truth: Indices,
    called: Vector,
    groups: Indices,
    overlap: float = 1,
) -> dict[str, Any]:
    """A summary's `operating_point`: what was asked of `point`, and how the calls came out."""
    real = np.isin(truth, point.positive)
    return {
        "positive": [classes[code] for code in point.positive],
        "target_sensitivity": point.sensitivity,
        "threshold": point.threshold,
        "prevalence": point.prevalence or real.mean(),
        "prevalence_given": point.prevalence is not None,
        **call_rates(real, called, groups, point.prevalence, overlap),
        "true_positives": (real & called).sum(),
        "false_negatives": (real & ~called).sum(),
        "false_positives": (~real & called).sum(),
        "true_negatives": (~real & ~called).sum(),
    }
