import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from fusebank.core import file_ids
from fusebank.core.errors import InputError
from fusebank.core.settings.extraction import ExtractSettings
from fusebank.extractors.computing import compute_views
from fusebank.extractors.filling import with_ids
from fusebank.extractors.images.reading import read_row
from fusebank.extractors.slides import files, tiling
from fusebank.extractors.slides.preview import OUTLINE, preview_slides
from fusebank.extractors.slides.reader import is_slide
from fusebank.extractors.specs import view_specs
from fusebank.extractors.texture import texture
from fusebank.flows import extract
from fusebank.store import FeatureStore
from fusebank.store.sources.read import list_source
from tests.samples import picture
from tests.slides import TILE, glass, stained, write_slide

PIXELS = stained(glass(10, 4), 1, 1, 3, 3)
BOXES = [f"{x},{y},{x + TILE},{y + TILE}" for y in (TILE, 2 * TILE) for x in (TILE, 2 * TILE)]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(file_ids, "SETTLED_NS", 0)


def tiled(earlier=None, trained=False, **options):
    settings = ExtractSettings.of({"data": "slides", "backbones": "texture"} | options)
    listing = list_source(settings)
    return listing, tiling.tile_slides(listing, settings, earlier, trained=trained), settings


def computed(**options):
    listing, _, settings = tiled(**options)
    return compute_views(FeatureStore(), with_ids(listing.rows), view_specs(settings, {}), settings)


def test_tiles_are_rows_with_the_features_of_their_pixels_and_no_sketch():
    write_slide("slides/tumour/a.tif", PIXELS)
    write_slide("slides/normal/b.tif", stained(glass(10, 2), 0, 0, 1, 1))
    result = computed()
    rows = result.rows[result.rows["label"] == "tumour"]
    assert (rows["box"].tolist(), set(rows["slide"])) == (BOXES, {"tumour/a"})
    assert list(result.helpers) == ["facts"]
    stored = FeatureStore().view(result.entries["texture"]["hash"]).read(rows["id"])
    np.testing.assert_array_equal(stored[1], texture(PIXELS[TILE : 2 * TILE, 2 * TILE : 3 * TILE]))


@pytest.mark.parametrize("shrinks", [(1, 4), (1, 2, 8)])
def test_a_scan_at_twice_the_magnification_gives_the_same_tiles(shrinks):
    part = PIXELS[:, : 5 * TILE]
    write_slide(
        "slides/a.tif", cv2.resize(part, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST), 0.25, shrinks
    )
    rows = with_ids(tiled()[0].rows)
    assert rows["box"].tolist() == [",".join(str(2 * int(edge)) for edge in box.split(",")) for box in BOXES]
    tile = np.asarray(read_row(rows["file"][0], rows["id"][0], None), int)
    assert np.abs(tile - part[TILE : 2 * TILE, TILE : 2 * TILE]).mean() < 2


def test_one_box_at_two_scales_is_two_rows():
    write_slide("slides/a.tif", PIXELS)
    fine, coarse = (with_ids(tiled(**options)[0].rows) for options in ({}, {"mpp": 1, "tile": 112}))
    assert fine["box"].tolist() == coarse["box"].tolist()
    assert set(fine["id"]).isdisjoint(coarse["id"])
    assert read_row(coarse["file"][0], coarse["id"][0], None).size == (112, 112)


def test_a_slide_with_no_scale_stops_until_it_is_given_and_the_dataset_remembers_it():
    write_slide("slides/a.tif", np.hstack([PIXELS, glass(10, 4)]), mpp=None)
    with pytest.raises(InputError, match=r"No scale is stated in a\.tif.*--slide-mpp"):
        tiled()
    listing, rule, _ = tiled(slide_mpp=0.5)
    assert listing.rows["box"].tolist() == tiled(rule)[0].rows["box"].tolist() == BOXES
    with pytest.raises(InputError, match="--slide-mpp"):
        tiled(rule, trained=True)


def test_a_trained_model_keeps_its_scale_and_refuses_another():
    write_slide("slides/a.tif", PIXELS)
    rule = tiled(mpp=1, tile=112)[1]
    assert set(tiled(rule, trained=True)[0].rows["tile"]) == {"112"}
    with pytest.raises(InputError, match="trained with --tile 112"):
        tiled(rule, trained=True, tile=224)


def test_a_small_pyramid_is_a_picture_unless_tiles_are_asked_for():
    file = str(write_slide("slides/a.tif", PIXELS[:, : 4 * TILE]))
    assert not is_slide(file)
    assert tiled()[1] is None
    assert tiled(mpp=0.5)[0].rows["box"].tolist() == BOXES


def test_damaged_and_empty_slides_are_named_and_the_rest_go_on():
    write_slide("slides/good.tif", PIXELS)
    write_slide("slides/empty.tif", glass(10, 2))
    path = write_slide("slides/hole.tif", PIXELS[::-1])
    with tifffile.TiffFile(path) as tiff:
        start = tiff.pages[0].dataoffsets[2]
    data = bytearray(path.read_bytes())
    data[start : start + 200] = bytes(200)
    path.write_bytes(data)
    Path("slides/half.tif").write_bytes(data[: len(data) // 2])
    picture(0).save("slides/plain.png")
    errors = computed().rows.groupby("path")["error"].agg(set)
    assert errors["good.tif"] == errors["plain.png"] == {""}
    assert errors["empty.tif"] == {"no stained tissue or cells were found on it"}
    for path in ("hole.tif", "half.tif"):
        (reason,) = errors[path]
        assert "damaged" in reason


def test_a_slide_that_changes_while_it_is_read_is_not_stored():
    write_slide("slides/a.tif", PIXELS)
    listing, _, settings = tiled()
    rows = with_ids(listing.rows)
    write_slide("slides/a.tif", PIXELS[::-1])
    with pytest.raises(InputError, match="changed while it was being read"):
        compute_views(FeatureStore(), rows, view_specs(settings, {}), settings)


def test_a_night_with_nothing_new_opens_no_slide_and_a_renamed_copy_has_the_same_rows(monkeypatch):
    write_slide("slides/a.tif", PIXELS)
    write_slide("slides/empty.tif", glass(10, 2))
    first = computed()
    with monkeypatch.context() as patched:
        for owner, name in ((tiling, "is_slide"), (tiling, "Workers"), (file_ids, "_hash_file")):
            patched.setattr(owner, name, lambda *given, **options: pytest.fail("a slide was read"))
        assert computed().files == 0
    shutil.copy("slides/a.tif", "slides/b.tif")
    again = computed()
    assert (again.files, again.rows["id"].tolist()) == (0, [*2 * first.rows["id"].tolist()[:4], ""])


def test_one_slide_under_two_labels_is_named_and_kept_together():
    write_slide("slides/normal/a.tif", PIXELS)
    write_slide("slides/tumour/b.tif", PIXELS)
    write_slide("slides/tumour/c.tif", PIXELS[::-1])
    notes = extract("slides", backbones="texture(size=32)", track=False).notes
    assert any(note.endswith(": normal/a.tif (normal) = tumour/b.tif (tumour).") for note in notes)
    loaded = FeatureStore().load("slides")
    group = dict(zip(loaded.paths, loaded.groups, strict=True))
    assert (len(loaded.paths), len(set(loaded.groups))) == (12, 2)
    assert group["normal/a.tif"] == group["tumour/b.tif"]


def test_the_id_of_a_slide_covers_its_folder_and_not_its_name():
    for name in ("a", "b"):
        Path(name).mkdir()
        for part in (f"{name}.mrxs", f"{name}/Slidedat.ini", f"{name}/Data0000.dat"):
            Path(part).write_text("the same")
    Path("b/Thumbs.db").write_text("no part of it")
    Path("lone.mrxs").touch()
    names = [str(Path(f"{name}.mrxs").absolute()) for name in ("a", "b", "lone")]
    a, b, lone = files.slide_ids(names)
    assert a == b
    assert "lone cannot be read" in str(lone)
    Path("b/Data0000.dat").write_text("scanned again")
    assert files.slide_ids(names)[1] != a


def test_a_dry_run_draws_the_tiles_and_estimates_the_cost(monkeypatch):
    write_slide("slides/a.tif", PIXELS)
    monkeypatch.setattr(file_ids, "_hash_file", lambda *given: pytest.fail("a slide was hashed"))
    listing, _, settings = tiled(dry_run=True)
    preview_slides(listing, settings, Path("out"), None)
    assert (
        listing.notes[-1] == "All 4 tiles would take about 1 minute on this machine, and 1 MB in the store."
    )
    with Image.open("out/slides/1-a.tif.png") as drawn:
        y, x = np.nonzero((np.asarray(drawn) == OUTLINE).all(axis=2))
    assert (x.min(), y.min(), x.max(), y.max()) == (160, 160, 480, 480)
    assert not Path("fusebank-store").exists()
