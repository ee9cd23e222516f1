import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

from fusebank.core.settings.sources import SourceSettings
from fusebank.extractors.images.contact_sheet import contact_sheet
from fusebank.extractors.images.decode import UnreadableImage, decode, refusal, region, resize_picture
from fusebank.store.sources.read import list_source

# Pillow remarks on the damage that these tests do.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.*")

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), dtype=np.uint8)
GREY = RGB[..., 0]
GREY_TWIN = np.dstack([GREY] * 3)
ALPHA = np.where(RGB[..., 1] > 128, 255, 0).astype(np.uint8)
WIDE = RGB.astype(np.uint16) * 257


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def in_planes(pixels, **options):
    return tiff(pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)


def pyramid(pixels, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(pixels, tile=(16, 16), **options)
        for step in (2, 4):
            writer.write(pixels[::step, ::step], tile=(16, 16), subfiletype=1)
    return file.getvalue()


def deep_png(pixels):
    return cv2.imencode(".png", pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])[1].tobytes()


def on_white(pixels):
    return np.where(ALPHA[..., None] > 0, pixels, 255)


def palette():
    image = Image.frombytes("P", (32, 24), GREY.tobytes())
    image.putpalette([value for n in range(256) for value in (n, 255 - n, 7)])
    return image


PALETTE_TWIN = np.dstack([GREY, 255 - GREY, np.full_like(GREY, 7)])
WIDE_ALPHA = np.dstack([WIDE, ALPHA.astype(np.uint16) * 257])
TWINS = {
    "bmp": (saved(RGB, "BMP"), RGB),
    "webp": (saved(RGB, "WEBP", lossless=True), RGB),
    "lzw": (saved(RGB, "TIFF", compression="tiff_lzw"), RGB),
    "tiled bigtiff": (tiff(RGB, tile=(16, 16), bigtiff=True), RGB),
    "grey": (saved(GREY), GREY_TWIN),
    "grey with alpha": (saved(np.dstack([GREY, ALPHA])), on_white(GREY_TWIN)),
    "rgba": (saved(np.dstack([RGB, ALPHA])), on_white(RGB)),
    "palette": (saved(palette()), PALETTE_TWIN),
    "gif": (saved(palette(), "GIF"), PALETTE_TWIN),
    "clear palette entry": (
        saved(palette(), transparency=int(GREY[0, 0])),
        np.where(GREY[0, 0] == GREY_TWIN, 255, PALETTE_TWIN),
    ),
    "cmyk": (saved(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB),
    "one bit": (saved(GREY > 99), (GREY_TWIN > 99) * 255),
    "16 grey png": (saved(WIDE[..., 0]), GREY_TWIN),
    "16 colour png": (deep_png(WIDE), RGB),
    "16 rgba png": (deep_png(WIDE_ALPHA), on_white(RGB)),
    "16 grey little": (tiff(GREY.astype(np.uint16) * 256, byteorder="<"), GREY_TWIN),
    "16 grey big": (tiff(GREY.astype(np.uint16) * 256, byteorder=">"), GREY_TWIN),
    "16 colour big": (tiff(RGB.astype(np.uint16) * 256, byteorder=">", compression="zlib"), RGB),
    "16 rgba tiff": (tiff(WIDE_ALPHA, extrasamples=["unassalpha"]), on_white(RGB)),
    "16 tiled": (tiff(WIDE, tile=(16, 16), compression="zlib", predictor=True), RGB),
    "16 in strips": (tiff(WIDE, rowsperstrip=5), RGB),
    "8 planar": (tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), RGB),
    "16 planar": (in_planes(WIDE), RGB),
    "16 planar in strips": (in_planes(WIDE, rowsperstrip=5, byteorder=">"), RGB),
    "16 planar tiled": (
        in_planes(WIDE, tile=(16, 16), compression="zlib", predictor=True, bigtiff=True),
        RGB,
    ),
    "16 planar rgba": (in_planes(WIDE_ALPHA, extrasamples=["unassalpha"]), on_white(RGB)),
    "float planar": (in_planes((RGB / 255).astype("float32")), RGB),
    "pyramid in pages": (pyramid(RGB), RGB),
    "pyramid in sub-pages": (pyramid(RGB, subifds=2), RGB),
    "16 pyramid": (pyramid(WIDE), RGB),
    "large colour profile": (saved(RGB, icc_profile=bytes(3 * 2**20)), RGB),
    "16 white is zero": (tiff(65535 - WIDE[..., 0], photometric="miniswhite"), GREY_TWIN),
    "float grey": (tiff((GREY / 255).astype("float32"), byteorder=">"), GREY_TWIN),
    "float colour": (tiff((RGB / 255).astype("float32"), photometric="rgb"), RGB),
    "double": (tiff(GREY / 255), GREY_TWIN),
    "dim 16 is not stretched": (saved(WIDE[..., 0] // 2), GREY_TWIN // 2),
}


@pytest.mark.parametrize("kind", TWINS)
def test_each_kind_of_picture_gives_its_plain_twin(kind):
    data, twin = TWINS[kind]
    picture = decode(data)
    assert (picture.image.mode, picture.looks_underexposed) == ("RGB", False)
    np.testing.assert_array_equal(picture.image, twin)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_recorded_rotation_is_applied_once(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    for kind in ("JPEG", "WEBP", "PNG"):
        data = saved(RGB, kind, exif=exif)
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        np.testing.assert_array_equal(decode(data).image, upright)
    for pixels, compression in ((RGB, None), (RGB, "zlib"), (WIDE, None)):
        data = tiff(pixels, compression=compression, extratags=[(274, "H", 1, orientation)])
        np.testing.assert_array_equal(decode(data).image, upright)
    data = in_planes(WIDE, extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(decode(data).image, upright)


@pytest.mark.parametrize("bits", [12, 14])
@pytest.mark.parametrize("write", [deep_png, tiff, in_planes])
def test_fewer_bits_in_sixteen_need_their_depth(write, bits):
    data = write(np.rint(RGB / 255 * (2**bits - 1)).astype(np.uint16))
    assert decode(data).looks_underexposed
    assert not decode(data, bit_depth=16).looks_underexposed
    np.testing.assert_array_equal(decode(data, bit_depth=bits).image, RGB)
    with pytest.raises(UnreadableImage, match=f"more than --bit-depth 10 allows; they take {bits} bits"):
        decode(data, bit_depth=10)


def test_hot_pixels_and_a_scale_bar_do_not_hide_a_dark_picture():
    pixels = GREY.astype(np.uint16) * 16
    pixels[-1, :10] = 65535
    assert decode(tiff(pixels)).looks_underexposed
    at_twelve = np.asarray(decode(tiff(pixels), bit_depth=12).image)[..., 0]
    np.testing.assert_array_equal(at_twelve, np.where(pixels == 65535, 255, GREY))
    assert not decode(tiff(np.where(pixels == 65535, pixels, 0))).looks_underexposed


@pytest.mark.parametrize(
    "data",
    [
        tiff(np.dstack([RGB, 0 * ALPHA])),
        tiff(np.dstack([RGB, GREY // 8])),
        tiff(np.dstack([WIDE, np.full_like(WIDE[..., 0], 255)])),
        cv2.imencode(".bmp", np.dstack([RGB, 0 * ALPHA]))[1].tobytes(),
        saved(np.dstack([GREY, 0 * ALPHA])),
    ],
    ids=["empty alpha", "faint fourth stain", "8-bit alpha in 16", "bmp", "grey png"],
)
def test_a_picture_that_its_alpha_would_wipe_out_is_refused(data):
    with pytest.raises(UnreadableImage, match="without its alpha channel"):
        decode(data)


def test_twelve_bits_with_an_alpha_of_twelve_bits_ask_for_the_depth():
    data = tiff(np.dstack([RGB, np.full_like(GREY, 255)]).astype(np.uint16) * 16 + 15)
    with pytest.raises(UnreadableImage, match="--bit-depth"):
        decode(data)
    np.testing.assert_array_equal(decode(data, bit_depth=12).image, RGB)


def test_an_empty_transparent_tile_is_white():
    assert (np.asarray(decode(saved(np.zeros((8, 8, 4), np.uint8))).image) == 255).all()


def test_a_transparent_value_in_deep_grey_is_not_taken_for_black():
    with pytest.raises(UnreadableImage, match="transparency"):
        decode(saved(WIDE[..., 0] * (ALPHA > 0), transparency=0))


def test_a_tiff_that_declares_twelve_bits_is_read_at_twelve():
    # Two pixels, 0xFFF and 0x800, packed into three bytes.
    data = tiff(np.array([[0xFF, 0xF8, 0x00]], np.uint8))
    for tag, kind, old, new in ((256, 4, 3, 2), (258, 3, 8, 12)):
        data = data.replace(struct.pack("<HHII", tag, kind, 1, old), struct.pack("<HHII", tag, kind, 1, new))
    assert np.asarray(decode(data).image)[0, :, 0].tolist() == [255, 128]


def test_bit_depth_leaves_eight_bit_files_alone():
    np.testing.assert_array_equal(decode(saved(RGB), bit_depth=12).image, RGB)
    assert not decode(saved(RGB // 32)).looks_underexposed


@pytest.mark.parametrize("told_to_fill_in", [False, True])
@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "lzw", "16 colour png", "16 grey big", "16 planar"]
)
def test_a_cut_off_file_is_never_half_decoded(kind, told_to_fill_in, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", told_to_fill_in)
    data = TWINS[kind][0] if kind in TWINS else saved(RGB, kind)
    for end in (0, 3, 20, len(data) // 2, len(data) - 40):
        with pytest.raises(UnreadableImage):
            decode(data[:end])


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_file_that_is_still_being_copied_is_refused(kind):
    data = saved(RGB, kind)
    with pytest.raises(UnreadableImage):
        decode(data[:-300] + bytes(300))


def test_damage_gives_a_reason_and_no_crash():
    random = np.random.default_rng(0)
    refused = 0
    for data in [saved(RGB, "JPEG"), *(data for data, _ in TWINS.values())]:
        for _ in range(30):
            damaged = bytearray(data)
            damaged[random.integers(200) % len(data)] ^= 1 << random.integers(8)
            try:
                assert decode(bytes(damaged)).image.mode == "RGB"
            except UnreadableImage:
                refused += 1
    assert refused > 100


def pages(*sizes, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for size in sizes:
            writer.write(np.zeros((size, size), np.uint8), **options)
    return file.getvalue()


def claiming(side):
    data = bytearray(saved(GREY))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def preview_first():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(RGB[::4, ::4], subfiletype=1, subifds=1, metadata=None)
        writer.write(RGB, metadata=None)
    return file.getvalue()


GREY_AND_ALPHA = np.dstack([GREY, ALPHA])
REFUSED = {
    "2 separate channels": tiff(
        RGB[..., :2], photometric="minisblack", planarconfig="contig", extrasamples=[0]
    ),
    "a form of transparency": tiff(
        GREY_AND_ALPHA.transpose(2, 0, 1),
        photometric="minisblack",
        planarconfig="separate",
        extrasamples=[2],
        compression="zlib",
    ),
    "plain grey or RGB": tiff(
        GREY_AND_ALPHA, photometric="minisblack", planarconfig="contig", extrasamples=[1]
    ),
    "transparency that is not read": in_planes(np.dstack([RGB, ALPHA]), extrasamples=[1]),
    "signed 8-bit": tiff(GREY.astype(np.int8)),
    "8-bit colours": tiff(GREY, photometric="palette", colormap=np.tile(np.arange(256, dtype="u2"), (3, 1))),
    "only a preview": preview_first(),
    "a stack": pages(32, 32),
    "a stack or": tiff(np.zeros((5, 8, 8), np.uint8), imagej=True, truncate=True, metadata={"axes": "ZYX"}),
    "an animation": saved(RGB, save_all=True, append_images=[Image.fromarray(255 - RGB)]),
    "a whole slide": pages(4112, 32, tile=(512, 512), compression="zlib"),
    "3 separate channels": tiff(RGB.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}),
    "with no stated colours": tiff(RGB.transpose(2, 0, 1), photometric="minisblack", ome=True),
    "merge them": tiff(RGB, photometric="minisblack", planarconfig="contig", compression="zlib"),
    "JPEG 2000": tiff(RGB).replace(*(struct.pack("<HHII", 259, 3, 1, code) for code in (1, 34712))),
    "big-endian BigTIFF": tiff(RGB, bigtiff=True, byteorder=">"),
    "a variant that is not read": saved(RGB, "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
    "250 megapixels": claiming(60_000),
    "not a JPEG": b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n",
}


@pytest.mark.parametrize("reason", REFUSED)
def test_the_header_is_enough_to_refuse(reason, tmp_path):
    (tmp_path / "x.tif").write_bytes(REFUSED[reason])
    assert reason in refusal(tmp_path / "x.tif")
    with pytest.raises(UnreadableImage, match=reason):
        decode(REFUSED[reason])


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (GREY.astype("float32"), "between 0 and 1"),
        (np.full((4, 4), np.nan), "nan"),
        (GREY.astype("int32"), "--bit-depth"),
        ((GREY / 255).astype("float16"), "floating-point values of 16 bits"),
    ],
)
def test_values_without_a_known_white_are_refused(pixels, reason):
    with pytest.raises(UnreadableImage, match=reason):
        decode(tiff(pixels))


def test_previews_inside_a_file_are_no_stack():
    assert decode(pages(64, 16)).image.size == (64, 64)
    assert decode(saved(RGB, "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))])).image.size == (
        32,
        24,
    )


def test_our_limit_on_pixels_counts_and_not_pillows(monkeypatch, tmp_path):
    (tmp_path / "x.png").write_bytes(claiming(14_500))
    assert refusal(tmp_path / "x.png") is None
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    for kind in ("JPEG", "PNG", "TIFF", "BMP"):
        assert region(decode(saved(RGB, kind)).image, "0,0,20,20").size == (20, 20)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.skipif(sys.platform != "linux", reason="caps a process as Linux does")
def test_huge_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    for number, data in enumerate(REFUSED.values()):
        with (tmp_path / f"{number:02}.tif").open("wb") as file:
            file.write(data)
            file.truncate(4 * 2**30)
    script = """
import pathlib, resource, sys
from fusebank.extractors.images.decode import refusal
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**26,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    print(refusal(path))
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    )
    for reason, line in zip(REFUSED, done.stdout.splitlines(), strict=True):
        assert reason in line


def test_facts_hold_the_compression():
    data = saved(RGB, "JPEG", qtables=[[4] * 64, [9] * 64])
    assert decode(data).facts == {"bytes_per_pixel": len(data) / 768, "jpeg_luma": 4, "jpeg_chroma": 9}
    assert decode(saved(RGB)).facts["jpeg_luma"] == 0


def test_a_region_over_the_edge_is_padded():
    expected = np.full((10, 8, 3), 128)
    expected[:4, 3:] = RGB[20:, :5]
    np.testing.assert_array_equal(region(Image.fromarray(RGB), "-3,20,5,30"), expected)


@pytest.mark.parametrize("box", ["32,0,40,8", "0,-8,8,0", "4,4,4,9", "0,0,900000,900000"])
def test_a_region_without_pixels_or_beyond_the_limit_is_refused(box):
    with pytest.raises(UnreadableImage):
        region(Image.fromarray(RGB), box)


def test_stretch_is_bicubic_and_pad_keeps_shape_and_scale():
    image = Image.fromarray(RGB)
    np.testing.assert_array_equal(
        resize_picture(image, (20, 10), "stretch"), image.resize((20, 10), Image.BICUBIC)
    )
    np.testing.assert_array_equal(
        resize_picture(image, (40, 40), "pad"), np.pad(RGB, ((8, 8), (4, 4), (0, 0)), constant_values=128)
    )
    shrunk = resize_picture(Image.new("RGB", (80, 40), "black"), (20, 20), "pad")
    assert shrunk[:, 0, 0].tolist() == [128] * 5 + [0] * 10 + [128] * 5


def test_the_contact_sheet_shows_the_regions_and_not_the_field(tmp_path):
    field = np.full((100, 100, 3), (0, 0, 255), np.uint8)
    field[10:30, 60:80], field[60:80, 10:30] = (255, 0, 0), (0, 255, 0)
    (tmp_path / "f.png").write_bytes(saved(field))
    (tmp_path / "bad.png").touch()
    (tmp_path / "m.csv").write_text(
        "path,x,y,label\nf.png,70,20,a\nf.png,20,70,b\nf.png,500,5,b\nbad.png,5,5,b\n"
    )
    contact_sheet(
        list_source(SourceSettings(data=tmp_path / "m.csv", crop=20)), tmp_path / "s.png", bit_depth=None
    )
    with Image.open(tmp_path / "s.png") as sheet:
        colours = {colour for _, colour in sheet.getcolors(2**24)}
    assert {(255, 0, 0), (0, 255, 0)} <= colours
    assert (0, 0, 255) not in colours
