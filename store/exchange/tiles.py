"""From a row for each imported slide to a row for each of its tiles."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...core.digests import digest_of
from .slide_features import SlideFeatures

Slides = Mapping[str, Sequence[SlideFeatures]]
"""For each view, the slides in the order of the rows."""


def have_the_same_tiles(slides: Slides) -> bool:
    """Whether the views can go tile for tile. Without coordinates, the counts must do."""
    first, *others = slides.values()
    return all(
        a.count == b.count
        and (a.corners is None or b.corners is None or np.array_equal(a.corners, b.corners))
        for other in others
        for a, b in zip(first, other, strict=True)
    )


def prefer_coordinates(slides: Slides) -> list[SlideFeatures]:
    """Each slide from a view that has its coordinates, if any does."""
    return [
        max(views, key=lambda slide: slide.corners is not None)
        for views in zip(*slides.values(), strict=True)
    ]


def tile_rows(rows: pd.DataFrame, slides: Slides, salt: str) -> pd.DataFrame:
    """Each slide's row once for each of its tiles, with the tile's `id`, `path` and `box`.

    A tile is a region of its slide, so its id is the hash of the slide's numbers, `@` and its place. Two
    slides are then not taken for copies because each has a tile of blank glass.
    """
    located = prefer_coordinates(slides)
    usual_side = _usual_side(located)
    parts: dict[str, list[pd.Series]] = {"id": [], "path": [], "box": []}
    for row, (slide, name) in enumerate(zip(located, rows["path"], strict=True)):
        hash = digest_of([salt, *(slides[view][row].hash for view in sorted(slides))])
        side = slide.side or usual_side
        if slide.corners is None:
            places = pd.Series(np.arange(slide.count)).astype("str")
            paths, boxes = f"{name}/" + places, pd.Series("", places.index, "str")
        else:
            places = boxes = pd.Series([f"{x},{y},{x + side},{y + side}" for x, y in slide.corners.tolist()])
            paths = pd.Series(name, places.index, "str")
        for column, cells in (("id", f"import-{hash}@" + places), ("path", paths), ("box", boxes)):
            parts[column].append(cells)
    tiles = rows.take(np.repeat(np.arange(len(rows)), [slide.count for slide in located]))
    return tiles.reset_index(drop=True).assign(
        **{column: pd.concat(cells, ignore_index=True) for column, cells in parts.items()}
    )


def _usual_side(slides: Sequence[SlideFeatures]) -> int:
    """The commonest step between neighbouring tiles, for files that do not give a tile's size."""
    steps: Counter[int] = Counter()
    for slide in slides:
        if slide.corners is not None and not slide.side:
            for along in (0, 1):
                corners = slide.corners[np.lexsort((slide.corners[:, along], slide.corners[:, 1 - along]))]
                gaps = np.diff(corners, axis=0)
                steps.update(gaps[gaps[:, 1 - along] == 0, along].tolist())
    return steps.most_common(1)[0][0] if steps else 1
