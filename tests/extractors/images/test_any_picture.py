"""What every function over pixels owes to odd sizes and to arrays that it may not write to."""

import numpy as np
import pytest

from fusebank.extractors.filters import FILTERS, make_filter
from fusebank.extractors.images.augment import augment_picture
from fusebank.extractors.segmentation import overlay, segment
from fusebank.extractors.sketch import SKETCH_BYTES, sketch
from fusebank.extractors.texture import TEXTURE_BLOCKS, texture


@pytest.fixture(
    params=[(1, 1), (1, 7), (3, 1), (2, 2), (3, 3), (4, 4), (33, 50), (2, 40_000), (40_000, 1)], ids=str
)
def pixels(request):
    backwards = np.random.default_rng(0).integers(256, size=(*request.param, 3), dtype=np.uint8)[::-1, ::-1]
    backwards.flags.writeable = False
    return backwards


@pytest.mark.parametrize("name", [*FILTERS, "augmented", "overlay"])
def test_a_picture_keeps_its_shape_and_type(pixels, name):
    others = {
        "augmented": lambda one: augment_picture(one, "a", 1),
        "overlay": lambda one: overlay(one, segment(one)),
    }
    function = others.get(name) or make_filter(name)
    result = function(pixels)
    assert (result.shape, result.dtype) == (pixels.shape, np.uint8)
    np.testing.assert_array_equal(result, function(pixels.copy()))


def test_vectors_have_their_declared_width(pixels):
    features, packed = texture(pixels), sketch(pixels)
    assert (features.shape, features.dtype) == ((sum(TEXTURE_BLOCKS),), np.float32)
    assert np.isfinite(features).all()
    assert (packed.shape, packed.dtype) == ((SKETCH_BYTES,), np.uint8)
