"""Finding the groupings that mark patients, from the evidence for each that the input offers."""

import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ...core.errors import InputError, some
from .candidates import COLUMN, Grouping
from .codes import marker_columns
from .evidence import Evidence, Features, PairSample
from .groups import group_numbers, join_groupings, number_names
from .value_kinds import Kind
from .verdict import ALIKE, Patients, is_rival, shows, why_suspect


@dataclass(frozen=True)
class Finding:
    candidate: Grouping
    evidence: Evidence
    why: str

    def stored(self) -> dict[str, Any]:
        """What a dataset remembers of it."""
        rule = self.candidate.rule
        return rule.stored() | {"what": rule.what, "why": self.why, "kind": self.candidate.kind.value}


@dataclass(frozen=True)
class Known:
    """What the user has said about the rows."""

    kind: str = ""
    """What the given groups are."""
    dismissed: bool = False
    """Whether the user has said of some grouping that it marks no patient."""
    by_looks_only: bool = False
    """Whether to take only groupings whose rows look alike, and to pass over those that conflict."""


def find_patients(
    rows: pd.DataFrame,
    candidates: list[Grouping],
    known: Known,
    features: Features | None = None,
    groups: Indices | None = None,
) -> list[Finding]:
    """The groupings that folds must keep whole beside the rows' groups, slides, markers and copies.

    The best supported is taken first, and the rest are judged again beside it: a patient's age
    agrees with the label only until the patient is known. Two readings that conflict are an error.
    `groups` numbers the known groups, where the rows' own columns do not give them.
    """
    if not candidates:
        return []
    search = _Search(rows, known, features, group_numbers(rows) if groups is None else groups)
    waiting, found = candidates, []
    while suspects := search.suspects(waiting, found):
        best = _best(suspects)
        waiting = [each.candidate for each in suspects if each is not best]
        if not search.collapses(best.candidate, found):
            found.append(best)
        elif not known.by_looks_only and search.conflicts(best, found):
            raise _conflict(best, found, known)
    # What was taken first may add nothing to a later grouping, or have owed its evidence to it.
    for finding in found[:-1]:
        others = [other for other in found if other is not finding]
        adds_nothing = search.groups(others).max() == search.groups(found).max()
        if adds_nothing or (
            finding.candidate.rule.is_piece and not search.suspects([finding.candidate], others)
        ):
            found = others
    return found


def _best(suspects: list[Finding]) -> Finding:
    """The finest of the well supported groupings, since a coarser one can still be added after it."""

    def support(finding: Finding) -> float:
        sizes = finding.evidence.agreement.size, finding.evidence.likeness.size
        if finding.candidate.counts_again:
            sizes = 1, sizes[1]
        return sum(max(size, 0) for size in sizes) - 2 * (finding.candidate.kind == Kind.ORDINARY)

    enough = max(map(support, suspects)) - 0.3
    # Of equals `min` takes the first, and whole columns come before parts of names.
    return min(
        (each for each in suspects if support(each) >= enough),
        key=lambda each: (each.evidence.units - each.evidence.groups, list(Kind).index(each.candidate.kind)),
    )


class _Search:
    def __init__(self, rows: pd.DataFrame, known: Known, features: Features | None, given: Indices) -> None:
        self.known, self.features = known, features
        self.labels, self.given = number_names(rows["label"]), pd.factorize(given)[0]
        self.readable = rows["error"].eq("").to_numpy() if "error" in rows else np.ones(len(rows), bool)
        self.marked = bool(marker_columns(rows))

    def groups(self, found: list[Finding]) -> Indices:
        return join_groupings(self.given, *(each.candidate.groups for each in found)) if found else self.given

    def suspects(self, candidates: list[Grouping], found: list[Finding]) -> list[Finding]:
        if found or self.marked or self.known.dismissed or self.known.kind not in ("", "slide"):
            # An age or a date stands in for the patient only where nothing better is known.
            candidates = [each for each in candidates if each.kind != Kind.ORDINARY]
        groups = self.groups(found)
        samples = [sample for each in candidates if (sample := PairSample(each, groups, self.readable)).spare]
        if not samples:
            return []
        wanted = np.unique(np.concatenate([sample.rows for sample in samples]))
        views = self.features(wanted) if self.features else []
        findings = []
        for sample in samples:
            places = np.searchsorted(wanted, sample.rows)
            evidence = sample.evidence(self.labels[sample.rows], [view[places] for view in views])
            if self.known.by_looks_only and not shows(evidence.likeness, ALIKE):
                continue
            if why := why_suspect(sample.candidate, evidence, self._patients(found)):
                findings.append(Finding(sample.candidate, evidence, why))
        return findings

    def collapses(self, candidate: Grouping, found: list[Finding]) -> bool:
        """Whether it runs across the known groups, so that keeping both whole would leave very few."""
        known = self.groups(found)
        counts = [int(groups.max()) + 1 for groups in (known, join_groupings(candidate.groups))]
        return min(counts) > 1 and join_groupings(known, candidate.groups).max() + 1 <= max(
            min(counts) / 3, 1
        )

    def conflicts(self, finding: Finding, found: list[Finding]) -> bool:
        known_groups = int(self.groups(found).max()) + 1
        return is_rival(finding.candidate, finding.evidence, self._patients(found), known_groups)

    def _patients(self, found: list[Finding]) -> Patients:
        if self.known.kind == "patient":
            return Patients.GIVEN
        return Patients.FOUND if found or self.marked else Patients.UNKNOWN


def dismissal(rule_source: str, key: object) -> str:
    """The flag by which the user says that a grouping marks no patient."""
    return f"--ignore-column {shlex.quote(str(key))}" if rule_source == COLUMN else "--group-pattern none"


def _conflict(finding: Finding, found: list[Finding], known: Known) -> InputError:
    rule, rivals = finding.candidate.rule, [each.candidate.rule for each in found]
    others = [rival.what for rival in rivals] or [f"the {known.kind or 'group'}s that are known"]
    whole_column = rule.source == COLUMN and not rule.part
    if dismissals := sorted({dismissal(*rival[:2]) for rival in rivals} - {dismissal(*rule[:2])}):
        choice = " ".join(dismissals)
    elif whole_column:
        choice = f"--group-column {shlex.quote(str(rule.key))}"
    else:
        choice = "--group-pattern with a regular expression that captures it"
    return InputError(
        f"The patients can be read in two ways. One is {' and '.join(others)}. The other is {rule.what} "
        f"({some(finding.candidate.values.tolist(), 3)}), whose rows belong together as {finding.why}. "
        "The two run across each other, so folds cannot keep both whole. "
        f"If the second marks the patients, pass {choice}. If it does not, pass {dismissal(*rule[:2])}."
    )
