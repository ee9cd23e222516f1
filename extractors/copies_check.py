"""Whether two sketches show the same picture: one map must explain their blobs all over their overlap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Indices, Matrix, Vector
from .sketch import LAYOUT, SIGMAS

ALIKE_BITS = 36
"""Of 128. Unrelated descriptors differ in about 64."""
GUESSES = 24
FEWEST_TO_FIT = 4
FEWEST_MATCHES = 8
LEAST_OVERLAP = 0.6
LEAST_AGREEMENT = 0.55
GRID = 5


class Blobs(NamedTuple):
    """One sketch, unpacked. Places are complex numbers x + iy, and so are poses: scale and angle."""

    bits: Indices
    place: Vector
    pose: Vector
    mirrored: Vector
    size: Vector

    @classmethod
    def of(cls, sketch: NDArray[np.uint8]) -> "Blobs":
        record = np.array(sketch).view(LAYOUT)[0]
        count = record["count"]
        return cls(
            record["bits"][:, :count],
            record["place"][:count].astype(np.float32).view(np.complex64)[:, 0],
            record["scale"][:count] * np.exp(1j * record["angle"][:count].astype(np.float32)),
            record["mirrored"][:count],
            record["size"].astype(np.float32),
        )


class Affine(NamedTuple):
    """The map z -> straight z + mirror conj(z) + shift."""

    straight: complex
    mirror: complex
    shift: complex

    def __call__(self, places: Vector) -> Vector:
        return self.straight * places + self.mirror * places.conj() + self.shift

    @property
    def determinant(self) -> float:
        return abs(self.straight) ** 2 - abs(self.mirror) ** 2

    @property
    def zoom(self) -> float:
        return abs(self.determinant) ** 0.5

    def inverse(self) -> "Affine":
        back = Affine(self.straight.conjugate() / self.determinant, -self.mirror / self.determinant, 0)
        return back._replace(shift=-back.straight * self.shift - back.mirror * self.shift.conjugate())


def same_picture(a: Blobs, b: Blobs) -> bool:
    matches, overlap, whole, middle = evidence(a, b)
    return matches >= FEWEST_MATCHES and overlap >= LEAST_OVERLAP and min(whole, middle) >= LEAST_AGREEMENT


def evidence(a: Blobs, b: Blobs) -> tuple[int, float, float, float]:
    if min(len(a.place), len(b.place)) < FEWEST_MATCHES:
        return 0, 0, 0, 0
    distance = np.bitwise_count(a.bits[0, :, None] ^ b.bits[0]) + np.bitwise_count(
        a.bits[1, :, None] ^ b.bits[1]
    )
    seeds = _consistent(a, b, distance)
    if seeds is None:
        return 0, 0, 0, 0
    i, j = seeds
    near_i, near_j = np.divmod(np.flatnonzero(distance <= ALIKE_BITS + 10), len(b.place))
    mapping = None
    for slack in (3.0, 1.5, 1.0):
        mapping = _fit(a.place[i], b.place[j])
        if mapping is None:
            return 0, 0, 0, 0
        size = np.abs(b.pose[near_j])
        fits = np.abs(mapping(a.place[near_i]) - b.place[near_j]) < slack * (0.8 + 0.35 * size)
        i, j = near_i[fits], near_j[fits]
    assert mapping
    if mapping.zoom > 1:
        a, b, i, j, mapping = b, a, j, i, mapping.inverse()
    return min(len(set(i.tolist())), len(set(j.tolist()))), *_agreement(a, b, i, j, mapping)


def _consistent(a: Blobs, b: Blobs, distance: Matrix) -> tuple[Indices, Indices] | None:
    """The largest set of look-alike blobs that agree on a map. One pair's poses give a rough map already."""
    nearest = distance.argmin(axis=1)
    gap = distance[np.arange(len(nearest)), nearest]
    i = np.argsort(gap, kind="stable")[: np.count_nonzero(gap <= ALIKE_BITS)]
    if len(i) < FEWEST_TO_FIT:
        return None
    j = nearest[i]
    flip = a.mirrored[i] != b.mirrored[j]
    source = np.where(flip, a.place[i].conj(), a.place[i])
    turn = b.pose[j] / np.where(flip, a.pose[i].conj(), a.pose[i])
    target, guess = b.place[j], turn[:GUESSES, None]
    expected = guess * (source - source[:GUESSES, None])
    agrees = np.abs(target - target[:GUESSES, None] - expected) < 2 + 0.35 * np.abs(expected)
    agrees &= (flip == flip[:GUESSES, None]) & (np.abs(turn - guess) < 0.6 * np.abs(guess))
    best = agrees[agrees.sum(axis=1).argmax()]
    return i[best], j[best]


def _fit(source: Vector, target: Vector) -> Affine | None:
    """The least-squares map, unless the points lie on a line or the map distorts more than a copy would."""
    if len(source) < FEWEST_TO_FIT:
        return None
    from_centre, to_centre = complex(source.sum()) / len(source), complex(target.sum()) / len(source)
    z, w = source - from_centre, target - to_centre
    spread, skew = complex(np.vdot(z, z)).real, complex(z @ z)
    along, across = complex(np.vdot(z, w)), complex(z @ w)
    if abs(skew) >= 0.98 * spread:
        return None
    norm = spread**2 - abs(skew) ** 2
    straight, mirror = (
        (spread * along - skew.conjugate() * across) / norm,
        (spread * across - skew * along) / norm,
    )
    small, large = sorted([abs(straight), abs(mirror)])
    if small > 0.35 * large or not 0.25 < large < 4:
        return None
    return Affine(straight, mirror, to_centre - straight * from_centre - mirror * from_centre.conjugate())


def _within(places: Vector, size: Vector) -> Vector:
    return (np.abs(places.real) < size[0] / 2) & (np.abs(places.imag) < size[1] / 2)


_LINE = (np.arange(16) + 0.5) / 16 - 0.5


def _agreement(a: Blobs, b: Blobs, i: Indices, j: Indices, mapping: Affine) -> tuple[float, float, float]:
    probes = (a.size[0] * _LINE + 1j * a.size[1] * _LINE[:, None]).ravel()
    probes = probes[_within(mapping(probes), b.size)]
    overlap = len(probes) / len(_LINE) ** 2
    if overlap < 0.1:
        return overlap, 0, 0
    corners = probes.view(float).reshape(-1, 2)
    low = corners.min(axis=0) - a.size / 32
    extent = corners.max(axis=0) + a.size / 32 - low

    def per_cell(places: Vector) -> Matrix:
        x, y = (
            ((places.view(np.float32).reshape(-1, 2) - low) * (GRID / extent)).astype(int).clip(0, GRID - 1).T
        )
        return np.bincount(y * GRID + x, minlength=GRID**2).reshape(GRID, GRID)

    back = mapping.inverse()(b.place)
    in_a = per_cell(
        a.place[_within(mapping(a.place), b.size) & (np.abs(a.pose) * mapping.zoom > SIGMAS[1] * 0.89)]
    )
    in_b = per_cell(back[_within(back, a.size) & (np.abs(b.pose) / mapping.zoom < SIGMAS[-3] * 1.12)])
    matched = per_cell(a.place[i])
    weight = np.minimum(np.maximum(np.minimum(in_a, in_b), matched), 3)
    agreed = weight * (matched > 0)
    return (
        overlap,
        agreed.sum() / max(weight.sum(), 1),
        agreed[1:-1, 1:-1].sum() / max(weight[1:-1, 1:-1].sum(), 1),
    )
