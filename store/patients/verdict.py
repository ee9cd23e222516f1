"""How much evidence makes a grouping suspect. The fewer groups it has, the more signs it needs."""

from enum import Enum

from .candidates import COLUMN, FEWEST_GROUPS, Grouping
from .evidence import IN_ORDER, Evidence, Measure
from .value_kinds import Kind, are_running_numbers

AGREES, ALIKE, VERY_ALIKE = 0.6, 0.3, 0.6
"""With thousands of rows nearly every column beats chance, so a measure must also be this large."""
ONE_WEAK, BOTH_WEAK = (0.3, 0.15), (0.2, 0.1)
"""The agreement and the likeness that count where there are very many groups: either one, or both."""
INHERITED = 0.4
"""From here on, neighbouring values agree so often that the grouping may be a finer label."""
UNLIKELY, UNLIKELY_IF_PERFECT = 1e-3, 0.03
SEVERAL, MANY, VERY_MANY = 8, 12, 30
"""Numbers of groups."""
SMALL_GROUP = 6
"""The most slides or pictures that a group has on average, if it is more like a patient than a subtype."""


class Patients(Enum):
    """What is known of them before a candidate is judged."""

    UNKNOWN = "unknown"
    FOUND = "found"
    GIVEN = "given"


def shows(measure: Measure, enough: float) -> bool:
    return measure.size >= enough and measure.p < UNLIKELY


def why_suspect(candidate: Grouping, evidence: Evidence, patients: Patients) -> str:
    """The reason to keep a grouping together, or nothing if it is an ordinary one."""
    alike = shows(evidence.likeness, ALIKE)
    # Any two folders may count their files alike, and class by class.
    if candidate.is_counter and not alike:
        return ""
    agrees = _agrees(candidate, evidence)
    if _clear_signs(candidate, evidence, patients, agrees):
        signs = [sign for sign, seen in (("share a label", agrees), ("look alike", alike)) if seen]
        return f"they {' and '.join(signs)} far more than chance explains"
    if patients == Patients.GIVEN or candidate.kind not in (Kind.CODE, Kind.NUMBER):
        return ""
    enough = SEVERAL if patients == Patients.UNKNOWN or candidate.kind == Kind.CODE else MANY
    if candidate.counts_again and evidence.groups >= enough:
        return "they are numbered from the start within each group"
    if _weak_signs(candidate, evidence):
        return "they have more in common than chance explains"
    return (
        "it is an id, and the few that repeat it share a label" if _rarely_shared(candidate, evidence) else ""
    )


def is_rival(candidate: Grouping, evidence: Evidence, patients: Patients, known_groups: int) -> bool:
    """Whether a suspect that runs across the known groups is as credible as they are.

    Most are not: a picture's number within its case, or a tile's place on its slide.
    """
    finer = evidence.groups > known_groups
    if patients == Patients.GIVEN and not finer:
        return False
    is_id_column = candidate.rule.source == COLUMN and candidate.kind != Kind.NUMBER
    if _agrees(candidate, evidence) and evidence.agreement.size >= 0.8:
        return (is_id_column and evidence.inherited < INHERITED) or shows(evidence.likeness, ALIKE)
    return finer and shows(evidence.likeness, VERY_ALIKE) and patients != Patients.GIVEN


def _in_order(evidence: Evidence) -> bool:
    return evidence.adjacent >= IN_ORDER


def _agrees(candidate: Grouping, evidence: Evidence) -> bool:
    """Whether its rows share a label, and not merely because it is the class or a finer label."""
    # A small study cannot show more than every row agreeing with the rest of its group.
    perfect = evidence.agreement.size == 1 and evidence.repeated >= 0.8
    unlikely = evidence.agreement.p < (UNLIKELY_IF_PERFECT if perfect else UNLIKELY)
    if not (evidence.agreement.size >= AGREES and unlikely and evidence.groups >= 2 * evidence.classes):
        return False
    # Neighbouring scores share a label too, as do all the names that start with a class. Patients who
    # were numbered class by class differ from a score in that their rows follow one another.
    numbered_by_class = candidate.kind == Kind.NUMBER and _in_order(evidence) and not candidate.parents.any()
    return evidence.inherited < INHERITED or numbered_by_class or shows(evidence.likeness, ALIKE)


def _clear_signs(candidate: Grouping, evidence: Evidence, patients: Patients, agrees: bool) -> bool:
    kind = candidate.kind
    # `benign_40X` is no more a patient than `40X` is.
    groups = candidate.endings if evidence.inherited >= INHERITED else evidence.groups
    groups = max(groups, evidence.groups_within_classes)
    alike, very_alike = shows(evidence.likeness, ALIKE), shows(evidence.likeness, VERY_ALIKE)
    small, many = evidence.units <= SMALL_GROUP * evidence.groups, groups >= MANY
    if groups < FEWEST_GROUPS:
        return False
    if kind == Kind.ORDINARY:
        # With no id at all, a date or an age may be all that is left of the patient.
        return (many or (small and groups >= SEVERAL)) and agrees and very_alike
    if patients != Patients.UNKNOWN and kind != Kind.CODE and not many:
        # A few words or numbers above the patients are subtypes, grades or hospitals.
        return small and agrees and very_alike and evidence.inherited < INHERITED
    if patients == Patients.GIVEN:
        return (small and (agrees or (many and very_alike))) or (
            kind == Kind.CODE and many and agrees and alike
        )
    if kind == Kind.WORD:
        by_label = small or groups >= VERY_MANY or (many and (alike or _in_order(evidence)))
        return (agrees and by_label) or (very_alike and (many or (small and groups >= SEVERAL)))
    by_looks = (alike and many) or (groups >= SEVERAL and (alike if kind == Kind.CODE else very_alike))
    return by_looks or (agrees and (many or small or alike or _in_order(evidence)))


def _weak_signs(candidate: Grouping, evidence: Evidence) -> bool:
    """Whether it has very many groups with a little in common, as fields with cells of several classes do."""
    if min(evidence.groups, candidate.endings) < VERY_MANY or evidence.inherited >= INHERITED:
        return False
    measures = evidence.agreement, evidence.likeness
    is_id = candidate.kind == Kind.CODE and not candidate.rule.is_piece
    return all(map(shows, measures, BOTH_WEAK)) or (is_id and any(map(shows, measures, ONE_WEAK)))


def _rarely_shared(candidate: Grouping, evidence: Evidence) -> bool:
    """Whether it is an id of nearly every slide or picture. So few pairs can agree, but prove nothing."""
    lengths = candidate.values.str.len()
    # Two areas or counts are often equal by chance. Record numbers run on, or are long and of one length.
    if candidate.may_measure and not (
        lengths.min() == lengths.max() >= 5 or are_running_numbers(candidate.values)
    ):
        return False
    return (
        candidate.kind == Kind.CODE
        and not candidate.rule.is_piece
        and evidence.groups >= max(MANY, 0.8 * evidence.units)
        and evidence.agreement.size == 1
        and evidence.inherited < INHERITED
        and lengths.median() >= 4
    )
