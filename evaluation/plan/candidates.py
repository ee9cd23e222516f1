"""Which candidates a comparison tries."""

from collections.abc import Mapping, Sequence

from ...classifiers.registry import DEFAULT_CLASSIFIERS
from ...core.errors import InputError, some
from ...core.foreign.naming import pin_source
from ...core.registry import parse_method
from ...fusion.pooling.registry import MEAN, POOLINGS, SCORES
from ...fusion.registry import DEFAULT_FUSIONS
from ..outcome import NO_FUSION, Candidate
from ..units.bags import IMAGE
from .cohort import Cohort, ViewSource

READS_TOKENS = "bitcn"


def plan_candidates(
    views: Mapping[str, ViewSource],
    fusions: Sequence[str],
    classifiers: Sequence[str],
    poolings: Sequence[str] = ("",),
) -> tuple[list[Candidate], list[str]]:
    """Each view alone and then each fusion, with each pooling and classifier; and notes on what was left out.

    A tie goes to the earlier candidate, so fusing has to gain something to win.
    """
    flat = tuple(name for name, view in views.items() if not view.tokens)
    tokens = [name for name in views if name not in flat]
    pictures = tuple(name for name in flat if views[name].hash)
    classifiers = _distinct(
        classifiers or (DEFAULT_CLASSIFIERS if pictures or not tokens else [READS_TOKENS])
    )
    fusions = [f for f in _distinct(fusions or (DEFAULT_FUSIONS if len(flat) > 1 else ())) if f != NO_FUSION]
    readers = [text for text in classifiers if parse_method(text).name == READS_TOKENS]

    def cells(names: tuple[str, ...], fusion: str, *, pictures_only: bool = False) -> list[Candidate]:
        pooled = poolings if set(names) & set(pictures) else [""]
        return [
            Candidate(names, fusion, text, each, pictures_only) for each in pooled for text in classifiers
        ]

    candidates = [cell for view in flat for cell in cells((view,), NO_FUSION)]
    # Only the mean keeps a row of tokens a row of tokens.
    candidates += [
        Candidate((v,), NO_FUSION, r, MEAN if any(poolings) else "") for v in tokens for r in readers
    ]
    if 1 < len(pictures) < len(flat):
        # Or what a second backbone adds would be credited to the clinical columns.
        candidates += [cell for fusion in fusions for cell in cells(pictures, fusion, pictures_only=True)]
    candidates += [cell for fusion in fusions if flat for cell in cells(flat, fusion)]
    if not tokens or readers:
        return candidates, []
    unread = f"Only --classifier {READS_TOKENS} reads the tokens of {some(tokens)}"
    if not candidates:
        raise InputError(f"{unread}. Name that classifier, or another --view.")
    return candidates, [f"{unread}, so that view was left out."]


def plan_poolings(cohort: Cohort, asked: Sequence[str]) -> list[str]:
    """The poolings to try. Where there is nothing to pool, that is the one empty name."""
    if asked or not cohort.members or cohort.rows["images"].max() == 1:
        return list(dict.fromkeys(text.strip() for text in asked)) or [""]
    own_labels = cohort.datasets[0].about.get("labelled_by", IMAGE) == IMAGE
    return [name for name in POOLINGS if own_labels or name != SCORES]


def without_each_view(fused: Candidate, views: Mapping[str, ViewSource]) -> list[Candidate]:
    rests = [tuple(view for view in fused.views if view != absent) for absent in fused.views]
    return [
        Candidate(
            rest,
            fused.fusion if len(rest) > 1 else NO_FUSION,
            fused.classifier,
            fused.pooling if any(views[name].hash for name in rest) else "",
        )
        for rest in rests
    ]


def _distinct(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(pin_source, names)))
