"""Which level of folders holds the classes, and which the patients."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ...core.errors import InputError, some
from ..patients.candidates import FEWEST_GROUPS
from ..patients.value_kinds import MAGNIFICATION
from ..patients.verdict import MANY
from ..tabular.file_kinds import CONTAINERS
from ..tabular.spelling import fold_name, heading, split_named, split_prefix
from .folder_names import are_conditions, are_numbered, are_occasions, are_patients, class_score, group_kind

ROLES = {"class": "label", "patient": "group", "slide": "slide", "site": "site", "split": "split"}
"""The words of --layout, and the columns that they fill."""
SKIP = ("skip", "-")


class FolderStep(NamedTuple):
    name: str
    depth: int
    """Its place among all the folders of the path, those that are looked through included."""


Routes = dict[str, tuple[FolderStep, ...]]
"""For each folder that holds pictures, the folders on the way to it that have no meaning yet."""


@dataclass(frozen=True)
class Earlier:
    """The names that a dataset has taken from its folders before, so that it reads them the same way."""

    classes: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    annotated: bool | None = None
    """Whether it was read from annotation files. None for a new dataset."""


@dataclass
class Layout:
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """By column, such as `label`: its value for each folder that holds pictures."""
    group_kind: str = ""
    notes: list[str] = field(default_factory=list)


def given_layout(folders: Collection[str], text: str) -> Layout:
    """The reading that --layout asks for. Its words stand for the levels of folders, from the top."""
    words = text.lower().strip("/").split("/")
    named = [word for word in words if word not in SKIP]
    if set(named) - ROLES.keys() or len(set(named)) < len(named):
        raise InputError(
            f'--layout cannot be "{text}". Give a word for each level of folders, as in patient/class: '
            "class, patient, slide, site and split once at most, and skip for a level that means nothing."
        )
    routes = {folder: _steps(folder) for folder in folders}
    columns = {ROLES[word]: _column(routes, words.index(word)) for word in named}
    if empty := [word for word in named if not any(columns[ROLES[word]].values())]:
        raise InputError(f"--layout {text} has more levels than the folders: there is none for {empty[0]}.")
    if "split" in columns:
        if unknown := sorted({name for name in columns["split"].values() if not split_named(name)} - {""}):
            raise InputError(
                f"--layout {text} takes {some(unknown)} for splits, which are train, val or test."
            )
        columns["split"] = {folder: split_named(name) for folder, name in columns["split"].items()}
    kind = next((word for word in ("patient", "slide") if word in words), "")
    return Layout(columns | ({"group": columns["slide"]} if kind == "slide" else {}), kind)


def read_layout(folders: Collection[str], earlier: Earlier, *, labelled: bool, sure: bool) -> Layout:
    """The reading that the folders' names and nesting suggest.

    Where there are two, it is an error if the answer must be `sure`, and otherwise the likelier is taken.
    """
    layout = Layout()
    routes = _without_wrappers(_meaningful(folders), earlier, layout.notes)
    layout.columns["split"], routes = _take_splits(routes, strict=labelled)
    if not labelled or not _names(routes, 0):
        return Layout({"split": layout.columns["split"]})
    routes = _without_constants(routes, earlier)
    classes = _level_of(routes, earlier.classes)
    if classes is None:
        classes = _class_level(routes, sure=sure)
    layout.columns["label"] = _column(routes, classes)
    patients = _level_of(routes, earlier.groups, but=classes)
    if patients is None:
        patients = _patient_level(routes, classes)
    if patients is not None:
        layout.columns["group"] = _column(routes, patients)
        layout.group_kind = group_kind(_names(routes, patients))
    return layout


def has_classes(folders: Collection[str], *, named_only: bool) -> bool:
    """Whether the folders stand for classes. With `named_only`, their names must be those of diagnoses."""
    plain = {
        folder: tuple(s for s in route if not split_named(s.name))
        for folder, route in _meaningful(folders).items()
    }
    names = _names(_without_wrappers(plain, Earlier(), []), 0)
    return len(names) > 1 and class_score(names) >= (1 if named_only else 0)


def patient_folders(folders: Collection[str]) -> dict[str, str]:
    """For each folder, its patient, if a level's names plainly are those of patients."""
    routes = _meaningful(folders)
    return next(
        (_column(routes, level) for level in _levels(routes) if are_patients(_names(routes, level))), {}
    )


def _steps(folder: str) -> tuple[FolderStep, ...]:
    return tuple(FolderStep(name, depth) for depth, name in enumerate(folder.split("/"))) if folder else ()


def _at(route: tuple[FolderStep, ...], level: int) -> str:
    return route[level].name if level < len(route) else ""


def _column(routes: Routes, level: int) -> dict[str, str]:
    return {folder: _at(route, level) for folder, route in routes.items()}


def _names(routes: Routes, level: int) -> set[str]:
    return {_at(route, level) for route in routes.values()} - {""}


def _levels(routes: Routes) -> range:
    return range(max(map(len, routes.values()), default=0))


def _without(routes: Routes, level: int) -> Routes:
    return {folder: route[:level] + route[level + 1 :] for folder, route in routes.items()}


def _meaningful(folders: Iterable[str]) -> Routes:
    """Without names such as `images` or `40X`, or the `a/a` that unpacking an archive leaves."""
    routes: Routes = {}
    for folder in folders:
        steps = _steps(folder)
        routes[folder] = tuple(
            step
            for above, step in zip(["", *folder.split("/")], steps, strict=False)
            # Patient 1 may well be in class 1.
            if heading(step.name) not in CONTAINERS and (step.name != above or step.name.isdigit())
        )
    plain = {
        folder: tuple(step for step in route if not MAGNIFICATION.fullmatch(step.name))
        for folder, route in routes.items()
    }
    # Where nothing else differs, the magnifications are the classes.
    return plain if any(len(_names(plain, level)) > 1 for level in _levels(plain)) else routes


def _without_wrappers(routes: Routes, earlier: Earlier, notes: list[str]) -> Routes:
    while len(only := _names(routes, 0)) == 1 and (inside := _names(routes, 1)):
        known = _overlap(only, earlier.classes) > _overlap(inside, earlier.classes)
        if known or (class_score(only) > 0 and class_score(inside) <= -2 and not _names(routes, 2)):
            break
        notes.append(f'"{only.pop()}" is the only folder at its level, so it is not a class.')
        routes = _without(routes, 0)
    return routes


def _without_constants(routes: Routes, earlier: Earlier) -> Routes:
    """Without the levels that have one name under every folder above, such as BreakHis's `SOB`."""
    for level in reversed(_levels(routes)[1:]):
        names = _names(routes, level)
        if (
            len(names) == 1
            and _repeats(routes, level)
            and not _overlap(names, earlier.classes | earlier.groups)
        ):
            routes = _without(routes, level)
    return routes


def _take_splits(routes: Routes, *, strict: bool) -> tuple[dict[str, str], Routes]:
    """The split of each folder, from `train/class` or `class/train`, and the names that are left."""
    for level in (0, 1):
        meanings = {name: split_named(name) for name in _names(routes, level)}
        if len(set(meanings.values()) - {""}) < 2:
            continue
        if others := sorted(name for name, split in meanings.items() if not split):
            if not strict:
                break
            known = some(sorted(meanings.keys() - others))
            raise InputError(
                f"The folders {known} look like a split, but beside them there is also: {some(others)}. "
                "Move that into one of them, or leave it out with --exclude."
            )
        splits = {folder: meanings.get(_at(route, level), "") for folder, route in routes.items()}
        if level or len(meanings) == len(set(meanings.values())) or len(set(map(split_prefix, meanings))) < 2:
            return splits, _without(routes, level)
        if _names(routes, 1) and strict:
            raise InputError(
                f"The folders {some(sorted(meanings))} look like a split, but the rest of their names may be "
                "classes or sites. Arrange them as train/class and test/class, or use a manifest."
            )
        return splits, {
            folder: tuple(FolderStep(split_prefix(name), depth) for name, depth in route[:1])
            for folder, route in routes.items()
        }
    return {}, routes


def _overlap(names: Collection[str], known: frozenset[str]) -> float:
    found = set(map(fold_name, names))
    return len(found & known) / len(found | known)


def _level_of(routes: Routes, known: frozenset[str], but: int | None = None) -> int | None:
    """The level whose names are most like these, if any has one of them."""
    shares = {level: _overlap(_names(routes, level), known) for level in _levels(routes) if level != but}
    return max(shares, key=shares.__getitem__) if any(shares.values()) else None


def _repeats(routes: Routes, level: int) -> bool:
    """Whether the names at a level come again under different folders, as classes do under patients."""
    places = {tuple(step.name for step in route[: level + 1]) for route in routes.values() if route[level:]}
    return len(places) >= 1.5 * len(_names(routes, level))


def _class_level(routes: Routes, *, sure: bool) -> int:
    top = _names(routes, 0)
    scores = {0: class_score(top)}
    for level in _levels(routes)[1:]:
        names = _names(routes, level)
        # Patients may also be numbered from 1 in each class, but then they outnumber the classes.
        outnumber = (
            len(names) > len(top) if are_numbered(names) else len(names) >= max(FEWEST_GROUPS, 2 * len(top))
        )
        if _repeats(routes, level):
            scores[level] = class_score(names) - (outnumber and class_score(names) <= 0)
    best, *rest = sorted(scores, key=lambda level: -scores[level])
    if not sure:
        return best
    if scores[best] <= -3 and len(top) >= FEWEST_GROUPS:
        raise InputError(
            f"The folders {some(sorted(top), 3)} look like patients, and no level of folders looks like "
            "classes. Give the labels in a manifest, or pass --unlabelled if there are none. If they are "
            f"classes, pass --layout {_flag(routes, 0)}."
        )
    # Only a name that is a diagnosis, or a clear lead, overrides the usual order of class and patient.
    if rest and scores[best] - scores[rest[0]] < (
        1 if best == 0 or len(top) >= FEWEST_GROUPS or are_conditions(top) else 2
    ):
        readings = "".join(f"\n  {_reading(routes, level)}" for level in (best, rest[0]))
        raise InputError(f"The folders can be read in two ways. Pass the one that is right:{readings}")
    return best


def _patient_level(routes: Routes, classes: int) -> int | None:
    """The highest level that can hold patients. The search for patients still tries the others."""
    levels = []
    for level in _levels(routes):
        names = _names(routes, level)
        shared = level < classes or _repeats(routes, level)
        plain = len(names) < FEWEST_GROUPS and (are_occasions(names) or not are_numbered(names))
        if level != classes and not (shared and (plain or are_conditions(names))):
            levels.append(level)
    # A few plain words with an id beneath each are subtypes or sites, as in BreakHis.
    for level, below in pairwise(levels):
        names = _names(routes, level)
        subtypes = len(names) < MANY and (not are_numbered(names) or are_conditions(names))
        whole = all(_at(route, below) for route in routes.values() if _at(route, level))
        if not (subtypes and whole and group_kind(_names(routes, below)) == "patient"):
            return level
    return levels[-1] if levels else None


def _flag(routes: Routes, classes: int) -> str:
    """The --layout that takes this level for the classes."""
    folder, route = max(routes.items(), key=lambda item: len(item[1]))
    words = {step.depth: "split" for step in _steps(folder) if split_named(step.name) and step not in route}
    if (patients := _patient_level(routes, classes)) is not None:
        words[route[patients].depth] = "patient"
    words[route[classes].depth] = "class"
    return "/".join(words.get(depth, SKIP[0]) for depth in range(max(words) + 1))


def _reading(routes: Routes, classes: int) -> str:
    names, patients = sorted(_names(routes, classes)), _patient_level(routes, classes)
    groups = "" if patients is None else f", and the patients are {some(sorted(_names(routes, patients)), 3)}"
    return f"--layout {_flag(routes, classes)}: the classes are {some(names, 3)}{groups}."
