import numpy as np

from fusebank.extractors.images.augment import augment_picture

NOISE = np.random.default_rng(0).integers(256, size=(40, 50, 3), dtype=np.uint8)


def test_a_copy_depends_on_the_id_and_the_number_alone():
    seeds = [("a", 1), ("a", 1), ("a", 2), ("b", 1), ("a1", 1), ("a", 11)]
    copies = [augment_picture(NOISE, *seed).tobytes() for seed in seeds]
    assert copies[0] == copies[1]
    assert len(set(copies)) == 5


def test_corners_are_filled_from_the_picture():
    assert all(augment_picture(NOISE // 8 + 200, "a", number).min() > 180 for number in range(20))


def test_turns_scales_and_shifts_fill_their_ranges():
    marks = np.zeros((201, 201, 3), np.uint8)
    marks[97:104, 82:89, 0] = marks[97:104, 112:119, 1] = 255
    y, x = np.mgrid[-100:101, -100:101]
    copies = np.array([augment_picture(marks, "a", number)[..., :2] for number in range(100)])
    left, right = (np.einsum("nyxc,yx->nc", copies, x + 1j * y) / copies.sum(axis=(1, 2))).T
    turns, scales, shifts = np.angle(right - left, deg=True), np.abs(right - left) / 30, (left + right) / 2
    assert -45.2 < turns.min() < -40 < 40 < turns.max() < 45.2
    assert 0.86 < scales.min() < 0.9 < 1.1 < scales.max() < 1.16
    assert 12 < np.abs(shifts.real).max() < 16.5
