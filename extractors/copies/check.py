"""Whether two sketches show the same picture.

Counting matched blobs is not enough: a shared caption or frame gives dozens. In copies the matches are spread
over the whole overlap, and its middle agrees too. Maps and places are as in `alignment`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Indices, Matrix, Vector
from ...core.jit import compiled
from ..sketch import HALVES, PALETTE_LENGTH, POINTS
from .alignment import Map, align

FEWEST_MATCHES = 8
LEAST_OVERLAP = 0.6
"""Of the picture that shows less. Below this the two are neighbouring tiles."""
PROBES = 16
"""The overlap is measured on a grid of this many points a side."""
GRID = 5
MIDDLE_RADIUS = 0.25
MIDDLE_NEAREST = 24
MIDDLE_STRONGEST = 10


def same_pictures(sketches: Any, pairs: Indices) -> NDArray[np.bool_]:
    """For (pairs, 2) row numbers among `sketch.records`, whether the two are copies."""
    maps, matched = np.zeros((len(pairs), 3), complex), np.zeros((len(pairs), 2, POINTS), bool)
    align(sketches, pairs, HALVES, maps, matched)
    matches = matched.sum(axis=2).min(axis=1)
    (aligned,) = np.nonzero(matches >= FEWEST_MATCHES)
    evidence, same = np.zeros((len(aligned), 5)), np.zeros(len(pairs), bool)
    if len(aligned):
        _weigh(sketches, pairs[aligned], HALVES, maps[aligned], matched[aligned], evidence)
        colours = (sketches["palette"][pairs[aligned]] / PALETTE_LENGTH).prod(axis=1).sum(axis=1)
        same[aligned] = _verdict(matches[aligned], colours, *evidence.T)
    return same


def _verdict(
    matches: Vector,
    colours: Vector,
    share: Vector,
    evenness: Vector,
    agreeing: Vector,
    tried: Vector,
    distortion: Vector,
) -> NDArray[np.bool_]:
    """Each argument has a number for each pair.

    `colours` is the cosine between the palettes. `share` is of the blobs that could have matched. `evenness`
    is about 1 where matches are spread as chance would spread them, and less where a part has none. Of the
    `tried` strongest blobs in the middle, `agreeing` matched. `distortion` is zoom or stretch, if greater.
    """
    # An empty middle proves nothing, so all the rest has to be the same.
    identical = (agreeing == tried) & (share >= 0.95) & (colours >= 0.98)
    # Pictures that line up exactly, and far better outside the middle than in it, share a border.
    framed = (distortion < 1.05) & (share >= 0.65) & (agreeing < 0.7 * tried)
    # A clear middle excuses a part that differs, such as a caption added to one of the two.
    clear = (agreeing >= 9) & (share >= 0.45) & (evenness >= 0.6)
    # Stretching and zooming change the blobs themselves, so colours make up for some of the matches.
    alike = colours >= 0.85
    warped = (
        (distortion >= 1.35)
        & alike
        & (matches >= 20)
        & (agreeing >= 2)
        & (share >= 0.22)
        & (evenness >= 0.75)
    )
    usual = (agreeing >= 4) & (share >= np.where(alike, 0.3, 0.4)) & (evenness >= 0.8)
    # One round nucleus can be zoomed onto any other, so a few matches in quite other colours prove nothing.
    coincidence = (distortion >= 1.35) & (matches < 20) & (colours < 0.3)
    return identical | (~framed & ~coincidence & (clear | warped | usual))


@compiled
def _weigh(sketches: Any, pairs: Indices, halves: Vector, maps: Matrix, matched: Matrix, out: Matrix) -> None:
    """Fill `out` with the last five arguments of `_verdict`, unless the two pictures overlap too little."""
    most = matched.shape[2]
    for pair in range(len(pairs)):
        there = maps[pair, 0], maps[pair, 1], maps[pair, 2]
        zoom = abs(abs(there[0]) ** 2 - abs(there[1]) ** 2) ** 0.5
        stretch = (abs(there[0]) + abs(there[1])) ** 2 / zoom**2
        closer, back = 0, _inverse(there)
        if zoom > 1:
            closer, there, back, zoom = 1, back, there, 1 / zoom
        a, b = sketches[pairs[pair, closer]], sketches[pairs[pair, 1 - closer]]
        part, centre, width, height = _overlap(a, b, there)
        if part < LEAST_OVERLAP:
            continue
        finest, coarsest = np.inf, 0.0
        for n in range(b.count):
            finest = min(finest, halves[b.scale[n]])
        for n in range(a.count):
            coarsest = max(coarsest, halves[a.scale[n]])
        cells, middle = np.zeros((3, GRID * GRID), np.int64), (0, 0)
        for side in range(2):
            own, count = b if side else a, 0
            places, hits = np.empty(most, np.complex128), np.empty(most, np.bool_)
            for n in range(own.count):
                place, scale = complex(halves[own.place[n, 0]], halves[own.place[n, 1]]), halves[own.scale[n]]
                # A blob can be expected in the other picture only inside it, at a scale that is sought there.
                if side:
                    place = _map_place(back, place)
                    expected = _within(place, a) and scale / zoom < coarsest
                else:
                    expected = _within(_map_place(there, place), b) and scale * zoom > finest
                hits[count] = matched[pair, side ^ closer, n]
                if expected or hits[count]:
                    x, y = (place - centre).real / width, (place - centre).imag / height
                    cell = _cell(y) * GRID + _cell(x)
                    cells[side, cell] += 1
                    cells[2, cell] += hits[count] and not side
                    places[count] = complex(x, y)
                    count += 1
            agreeing, tried = _middle(places, hits, count)
            if agreeing > middle[0] or (agreeing == middle[0] and tried > middle[1]):
                middle = agreeing, tried
        out[pair, 0], out[pair, 1] = _spread(cells)
        out[pair, 2], out[pair, 3], out[pair, 4] = middle[0], middle[1], max(stretch, 1 / zoom)


@compiled
def _map_place(mapping: Map, place: complex) -> complex:
    return mapping[0] * place + mapping[1] * place.conjugate() + mapping[2]


@compiled
def _inverse(mapping: Map) -> Map:
    scale = 1 / (abs(mapping[0]) ** 2 - abs(mapping[1]) ** 2)
    straight, mirror = mapping[0].conjugate() * scale, -mapping[1] * scale
    return straight, mirror, -straight * mapping[2] - mirror * mapping[2].conjugate()


@compiled
def _within(place: complex, sketch: Any) -> bool:
    return abs(place.real) < sketch.size[0] / 2 and abs(place.imag) < sketch.size[1] / 2


@compiled
def _cell(position: float) -> int:
    return min(max(int((position + 0.5) * GRID), 0), GRID - 1)


@compiled
def _overlap(a: Any, b: Any, mapping: Map) -> tuple[float, complex, float, float]:
    """The share of `a` that the map lays inside `b`, and the centre, width and height of that part."""
    across, down = a.size[0] / PROBES, a.size[1] / PROBES
    count, left, right, top, bottom = 0, np.inf, -np.inf, np.inf, -np.inf
    for row in range(PROBES):
        for column in range(PROBES):
            x, y = across * (column + (1 - PROBES) / 2), down * (row + (1 - PROBES) / 2)
            if _within(_map_place(mapping, complex(x, y)), b):
                count, left, right, top, bottom = (
                    count + 1,
                    min(left, x),
                    max(right, x),
                    min(top, y),
                    max(bottom, y),
                )
    centre = complex((left + right) / 2, (top + bottom) / 2)
    return count / PROBES**2, centre, right - left + across, bottom - top + down


@compiled
def _spread(cells: Indices) -> tuple[float, float]:
    """The share of blobs matched, and the cells with a match over the cells that this share should reach.

    `cells` counts, for each cell of the overlap, the expected blobs of either picture and then the matches.
    """
    matches = possible = reached = 0
    for cell in range(GRID * GRID):
        cells[0, cell] = max(min(cells[0, cell], cells[1, cell]), cells[2, cell])
        matches, possible = matches + cells[2, cell], possible + cells[0, cell]
        reached += cells[2, cell] > 0
    share, by_chance = matches / possible, 0.0
    for cell in range(GRID * GRID):
        by_chance += 1 - (1 - share) ** cells[0, cell]
    return share, reached / by_chance


@compiled
def _middle(places: Vector, hits: Vector, count: int) -> tuple[int, int]:
    """How many of the strongest blobs near the middle matched, and of how many. The strongest come first."""
    distances = np.empty(count)
    for n in range(count):
        distances[n] = places[n].real ** 2 + places[n].imag ** 2
    agreeing = tried = 0
    for n in range(count):
        if tried < MIDDLE_STRONGEST and distances[n] < MIDDLE_RADIUS**2:
            nearer = 0
            for other in range(count):
                nearer += distances[other] < distances[n]
            if nearer < MIDDLE_NEAREST:
                agreeing, tried = agreeing + hits[n], tried + 1
    return agreeing, tried
