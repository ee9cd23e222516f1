import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops

from fusebank.extractors.texture import texture


def of_grey(grey):
    return texture(np.repeat(np.uint8(grey)[..., None], 3, axis=2))


def test_pattern_matches_one_worked_by_hand():
    # Anticlockwise from the east, the neighbours at least as light as 5 are 1 0 0 1 1 0 0 1.
    patterns = of_grey([[6, 2, 1], [7, 5, 5], [3, 4, 9]])[:256]
    assert patterns[1 + 8 + 16 + 128] == patterns.sum() == 1


def test_cooccurrence_statistics_agree_with_scikit_image():
    grey = np.random.default_rng(0).integers(0, 60, (30, 41)).cumsum(axis=1) % 256
    grey[1:, 1:] = (grey[1:, 1:] + grey[:-1, :-1]) // 2
    # scikit-image's angles turn clockwise.
    shares = graycomatrix(grey // 4, [1], -np.radians([0, 45, 90, 135]), 64, symmetric=True, normed=True)
    gap = np.abs(np.subtract.outer(range(64), range(64)))
    expected = [
        graycoprops(shares, "entropy")[0],
        np.tensordot(1 / (1 + gap), shares)[0],
        *(graycoprops(shares, name)[0] for name in ("contrast", "ASM", "correlation", "variance")),
        shares.max(axis=(0, 1))[0],
        graycoprops(shares, "homogeneity")[0],
    ]
    np.testing.assert_allclose(of_grey(grey)[256:].reshape(4, 8).T, expected, rtol=1e-5)


def test_flat_picture_has_the_statistics_of_perfect_order():
    assert of_grey(np.full((9, 9), 77))[256:] == pytest.approx([0, 1, 0, 1, 1, 0, 1, 1] * 4)
