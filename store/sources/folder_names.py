"""What the names at one level of folders suggest that they stand for."""

import re
from collections.abc import Collection

from ..tabular.spelling import fold_name

_CLASS = re.compile(
    r"(?:.*[\W_])?(?:(?:ab|a|non?)?norm(?:al|ale|aal)|ben[ií]gn|b[eé]nin|mal[ie]gn|malin|tumou?r|cancer|carcino|"
    r"karzino|health|gesund|gutartig|bösartig|sano|sain|krank|disease|posit[if]|negat[if]|pos$|neg$|control|"
    r"[hl]sil|nilm|asc[-_ ]?(?:us|h)$|cin\W?\d|stroma|dysplas|melanom|n[ae]+v(?:us|i)|class|"
    r"正常|异常|異常|良性|恶性|悪性).*"
)
_DEGREE = re.compile(r"(?:.*[\W_])?(?:grade?[\W_]?\d|stage|low$|high$|mild|moderate|severe).*")
"""These may be the classes, or else lie within each class, as grades and magnifications do."""
_PATIENT = re.compile(
    r"(?:p|pt|pat|pa[tcz]ient\w?|case|caso|cas|fall|sub|subj|subject|id|donor|tcga.*|患者|病例)[\W_]*\d+.*|\d{4,}"
)
_SLIDE = re.compile(r"(?:slide|wsi|scan|section|schnitt|lame)[\W_]*\w{0,2}\d*")
_CONDITION = re.compile(
    r"(?:scanner|site|hospital|clinic|klinik|cent(?:er|re)|batch|stain|device|camera|fold|part|set|cohort|lab)"
    r"(?:[\W_].*|\d*|\w)|h[\W_]?e|pas|pap|ihc|giemsa|left|right|links|rechts|od|os|axial|coronal|sagittal"
    r"|t[12]w?|t1ce?|flair|dwi|adc|cc|mlo"
)
_OCCASION = re.compile(r"(?:visit|day|week|session|time|series|study)[\W_]*\d+|(?:19|20)\d\d\D?\d\d\D?\d\d")


def _most(pattern: re.Pattern[str], names: Collection[str], share: float = 0.6) -> bool:
    return sum(bool(pattern.fullmatch(fold_name(name))) for name in names) >= share * len(names)


def are_numbered(names: Collection[str]) -> bool:
    return _most(re.compile(r".*\d.*"), names)


def are_patients(names: Collection[str]) -> bool:
    return len(names) > 1 and _most(_PATIENT, names)


def are_conditions(names: Collection[str]) -> bool:
    """Whether they name scanners, stains, sites or sides, which every class and many patients share."""
    return _most(_CONDITION, names)


def are_occasions(names: Collection[str]) -> bool:
    """Whether they name visits, dates or years."""
    return _most(_OCCASION, names) or _most(re.compile(r"(?:199|20[0-3])\d"), names, 1)


def class_score(names: Collection[str]) -> int:
    """How much the names sound like classes: above 0 for diagnoses, -2 or less for patients and the like."""
    diagnoses = {name for name in names if _CLASS.fullmatch(fold_name(name))}
    degrees = {name for name in names if _DEGREE.fullmatch(fold_name(name))}
    if len(diagnoses | degrees) >= len(names) / 2 and len(names) < 30:
        return 2 if diagnoses else 1
    said = any(_most(pattern, names) for pattern in (_PATIENT, _SLIDE, _CONDITION, _OCCASION))
    return -2 * said - are_numbered(names) - (len(names) >= 12) - (len(names) >= 30)


def group_kind(names: Collection[str]) -> str:
    """What to call folders that are kept whole. Plain words may be subtypes, so they are only groups."""
    if _most(_SLIDE, names):
        return "slide"
    return (
        "patient"
        if are_numbered(names) and not (_most(_OCCASION, names) or are_conditions(names))
        else "group"
    )
