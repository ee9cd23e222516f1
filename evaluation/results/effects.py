"""Each method's mean over the rest of the grid: users ask about a fusion, not about one cell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Matrix
from ..outcome import NO_FUSION
from ..stats.scored import Scored
from ..stats.ties import standings
from ..units.clinical import CLINICAL_VIEW
from .candidate_tables import naming

Named = Mapping[str, str]
"""A candidate as `naming` gives it, and as the leaderboard and predictions.parquet hold it."""
Pairings = dict[tuple[str, ...], int]
"""A method's candidates by what it is paired with in each."""

KINDS = ("fusion", "classifier", "view", "pooling")
COLUMNS = (
    *("kind", "name", "balanced_accuracy", "ci_low", "ci_high", "tied_with_best", "p_against_best"),
    *("loss_at_most", "candidates", "best_candidate", "best_score", "best_is_tied"),
)


def methods(candidates: Sequence[Named], kind: str) -> dict[str, Pairings]:
    """The methods of one kind, by name. A view counts through the candidates that use it alone.

    The clinical columns alone are a baseline, and say nothing of which classifier suits the pictures.
    """
    found: dict[str, Pairings] = {}
    has_pictures = any(each["views"] != CLINICAL_VIEW for each in candidates)
    for place, each in enumerate(candidates):
        if kind == "classifier" and has_pictures and each["views"] == CLINICAL_VIEW:
            continue
        alone = each["fusion"] == NO_FUSION
        name = {"fusion": "" if alone else each["fusion"], "view": each["views"] if alone else ""}
        partners = {
            "fusion": (each["classifier"], each["pooling"], each["views"]),
            "view": (each["classifier"], each["pooling"], each["fusion"]),
            "classifier": (each["fusion"], each["pooling"], each["views"]),
            "pooling": (each["fusion"], each["classifier"], each["views"]),
        }
        if method := name[kind] if kind in name else each[kind]:
            found.setdefault(method, {})[partners[kind]] = place
    return found


def mean_weights(sides: Sequence[Sequence[int]], n_candidates: int) -> Matrix:
    """(candidates, sides): the weights of each side's mean."""
    weights = np.stack([np.bincount(side, minlength=n_candidates) for side in sides], axis=1)
    return weights / weights.sum(axis=0)


def effects(selection: Scored) -> pd.DataFrame:
    """One row for each method, the best of each kind first."""
    named, lines = [naming(candidate) for candidate in selection.candidates], list[dict[str, Any]]()
    for kind in KINDS:
        if not (sides := _on_equal_terms(methods(named, kind))):
            continue
        sample = selection.sample.averaged(mean_weights(list(sides.values()), len(named)))
        ranks, names = np.argsort(-sample.scores, kind="stable").tolist(), list(sides)
        standing = standings(sample, ranks[0])
        for place in ranks:
            own, (score, low, high) = sides[names[place]], sample.estimate(place)
            best = selection.best(np.array(own))
            lines.append(
                {
                    "kind": kind,
                    "name": names[place],
                    "balanced_accuracy": score,
                    "ci_low": low,
                    "ci_high": high,
                }
                | standing[place]._asdict()
                | {"candidates": len(own), "best_candidate": named[best]["candidate"]}
                | {"best_score": selection.sample.scores[best]}
                | {"best_is_tied": selection.standings[best].tied_with_best}
            )
    return pd.DataFrame(lines, columns=COLUMNS)


def _on_equal_terms(found: dict[str, Pairings]) -> dict[str, list[int]]:
    """Each method's candidates in the pairings that all the methods have, so that no failure tilts a mean.

    A method is left out where it would take more than half of the pairings from the others.
    """
    ranked = sorted(found, key=lambda name: -len(found[name]))
    fullest = list(found[ranked[0]]) if found else []
    shared, kept = fullest, set[str]()
    for name in ranked:
        if 2 * len(left := [pairing for pairing in shared if pairing in found[name]]) >= len(fullest):
            shared = left
            kept.add(name)
    return {name: [own[pairing] for pairing in shared] for name, own in found.items() if name in kept}
