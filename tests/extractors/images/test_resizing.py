"""Stored views depend on these very pixels. If a library changes them, DECODE_RULES has to go up."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from fusebank.core.digests import digest
from fusebank.extractors.images.decode import decode, resize_picture

SHAPES = np.random.default_rng(0).integers([260, 1, 8, 8], [900, 400, 64, 64], (30, 4)).tolist()
JPEG = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAA0JCgsKCA0LCgsODg0PEyAVExISEyccHhcgLikxMC4pLSwzOko+MzZGNywtQFdBRkxO"
    "UlNSMj5aYVpQYEpRUk//2wBDAQ4ODhMREyYVFSZPNS01T09PT09PT09PT09PT09PT09PT09PT09PT09PT09PT09PT09PT09PT09P"
    "T09PT09PT0//wAARCAASABMDASIAAhEBAxEB/8QAGQABAQEAAwAAAAAAAAAAAAAAAAUDAgQG/8QAIBAAAgIBAwUAAAAAAAAAAAAA"
    "AAECAwUEETITFDFBUf/EABgBAAIDAAAAAAAAAAAAAAAAAAMGAgQF/8QAHxEAAQMDBQAAAAAAAAAAAAAAAAECAwQTMQUGETJS/9oA"
    "DAMBAAIRAxEAPwCpjsfZRcpSRtnou2pJfDK/NKMd0jq05Du5bMqz1UyyoyZOGqQq4mQQKj8kd6OzfwD0HTi/QDWqD0K15pA1XA54"
    "fmAC1XsNO4cF4AGKJJ//2Q=="
)
# From 0.1.0 with Pillow 13.0. The second of each pair is just tall enough for its height to go first.
PINNED = {
    (40, 30, "stretch"): "adb68db51170",
    (300, 376, "stretch"): "a4b30a9e22d5",
    (300, 377, "stretch"): "30e94634a22d",
    (100, 223, "stretch"): "3005ce4ae0ef",
    (100, 225, "stretch"): "43c9ecbade74",
    (1000, 1776, "stretch"): "f95b708036ec",
    (1000, 1777, "stretch"): "a5e502524e51",
    (2048, 1536, "stretch"): "e2383d1bb4a6",
    (500, 300, "pad"): "7648e7fe19fe",
    (300, 900, "pad"): "9a9a6d21a973",
}


def pattern(width, height):
    y, x, channel = np.ogrid[:height, :width, :3]
    file = io.BytesIO()
    Image.fromarray(((x * x + 3 * y * y + x * y) // 7 + 90 * channel).astype(np.uint8)).save(file, "BMP")
    return file.getvalue()


@pytest.mark.parametrize(("width", "height", "mode"), PINNED)
def test_resizing_gives_the_pixels_that_stored_views_were_made_from(width, height, mode):
    pixels = resize_picture(decode(pattern(width, height)).image, (224, 224), mode)
    assert digest(pixels.tobytes())[:12] == PINNED[width, height, mode]


def test_a_jpeg_decodes_to_the_pixels_that_stored_views_were_made_from():
    assert digest(decode(JPEG).image.tobytes())[:12] == "8d22e0ca2238"


@pytest.mark.parametrize(
    ("width", "height", "across", "down"), [(2048, 1536, 224, 224), (140_000, 2, 224, 224), *SHAPES]
)
def test_our_pass_along_the_rows_gives_pillows_pixels(width, height, across, down):
    random = np.random.default_rng(width)
    # Bands of black and white overshoot the range of a byte.
    bands = np.arange(width)[:, None] * 9 // width % 3
    pixels = np.where(bands == 2, random.integers(0, 256, (height, width, 3)), 255 * bands)
    image = Image.fromarray(pixels.astype(np.uint8))
    expected = image.resize((across, height), Image.Resampling.BICUBIC)
    expected = expected.resize((across, down), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(resize_picture(image, (across, down), "stretch"), expected)
