"""index.html of `explain`: what the model looked at. It opens offline, beside its pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..core.files import write_whole
from .page import page_templates

PAGE = "index.html"
LEAST_LOSS = 0.1
"""Where no window takes away this share of the class's lead, the page says that no one part decides."""


class Figure(NamedTuple):
    picture: str
    """A path from the page's folder, or empty where the picture is not at hand."""
    title: str
    detail: str


class Overview(NamedTuple):
    """A whole slide or field."""

    path: str
    picture: str
    overlay: str
    geojson: str
    legend: dict[str, tuple[int, int, int]]


@dataclass
class Closeup:
    """One image, region or tile. All from `overlay` on is there only where it has a map."""

    path: str
    box: str
    name: str
    """The class whose evidence is shown."""
    picture: str
    overlay: str = ""
    map: str = ""
    peak: tuple[float, float] | None = None
    """Where the evidence is strongest, as shares of the width and the height."""
    probability: float | None = None
    lost: float = 0.0
    """The largest share of the class's lead over the next that one window takes away."""


@dataclass
class Explained:
    """An image, a slide or a patient with its prediction, or a file of regions with their `counts`."""

    title: str
    prediction: str = ""
    probability: float | None = None
    label: str = ""
    unfamiliar: bool = False
    trained_on: bool = False
    counts: dict[str, int] = field(default_factory=dict)
    overviews: list[Overview] = field(default_factory=list)
    closeups: list[Closeup] = field(default_factory=list)
    similar: list[Figure] = field(default_factory=list)
    """The training images that are most like the first close-up."""


def write_explanation(
    out: Path, candidate: str, entries: Sequence[Explained], averages: Sequence[Figure], notes: Sequence[str]
) -> Path:
    template = page_templates().get_template("explanation.html")
    page = template.render(
        candidate=candidate, entries=entries, averages=averages, notes=notes, least_loss=LEAST_LOSS
    )
    write_whole(out / PAGE, page.encode("utf-8", "replace"))
    return out / PAGE
