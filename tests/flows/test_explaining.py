import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from fusebank.core.errors import InputError
from fusebank.core.settings.explaining import ExplainSettings
from fusebank.extractors.images.covering import Window, cover_window
from fusebank.flows import predict, run
from fusebank.flows.explaining.step import explain_predictions
from tests.samples import picture
from tests.slides import TILE, glass, stained, write_slide

SIDE, SIGN = 96, 16
SMALL = {"fusions": "concat", "folds": 2, "repeats": 1, "workers": 1, "track": False}


def explain(results, data, out, **options):
    return explain_predictions(ExplainSettings.of(options, {"results": results, "data": data, "out": out}))


def tissue(seed):
    return Image.blend(picture(seed, SIDE, 8), Image.new("RGB", (SIDE, SIDE), (220, 160, 200)), 0.65)


def planted(seed, place=None):
    """A picture with a green ring, and the ring's box."""
    left, top = place or np.random.default_rng(seed).integers(2, SIDE - SIGN - 2, 2).tolist()
    image, box = tissue(seed), (left, top, left + SIGN, top + SIGN)
    ImageDraw.Draw(image).ellipse(box, outline=(10, 110, 50), width=5)
    return image, box


def save(image, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with a store and the results of a model that looks for the ring."""
    folder = tmp_path_factory.mktemp("explaining")
    for number in range(24):
        save(planted(number)[0], folder / f"cells/ring/{number}.png")
        save(tissue(100 + number), folder / f"cells/plain/{100 + number}.png")
    options = {"backbones": "resnet18(size=64)", "classifiers": ["svm", "knn"]}
    run(folder / "cells", store=folder / "store", out=folder / "results", **options, **SMALL)
    return folder


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_peak_lies_on_a_planted_sign_and_covering_the_top_tenth_undoes_the_prediction(study):
    signs = {f"{seed}.png": planted(seed) for seed in range(200, 210)}
    for name, (image, _) in signs.items():
        save(image, f"new/{name}")
    options = {"store": study / "store", "track": False}
    table = explain(study / "results", "new", "out", **options).table
    assert set(table["prediction"]) == {"ring"}
    hits = 0
    for number, row in enumerate(table.itertuples()):
        image, (left, top, right, bottom) = signs[row.path]
        hits += left <= SIDE * row.peak_x <= right and top <= SIDE * row.peak_y <= bottom
        evidence = np.asarray(Image.fromarray(np.load(Path("out", row.map))).resize(image.size))
        best = evidence >= np.quantile(evidence, 0.9)
        elsewhere = np.roll(best, np.random.default_rng(number).integers(SIDE, size=2), (0, 1))
        for name, mask in (("top", best), ("random", elsewhere)):
            pixels = np.where(mask[..., None], np.asarray(image).mean((0, 1)), image)
            save(Image.fromarray(pixels.astype(np.uint8)), f"{name}/{row.path}")
    assert hits >= 9
    top, random = (
        table["probability"].mean() - predict(study / "results", name, **options).table["p_ring"].mean()
        for name in ("top", "random")
    )
    assert top > max(0.5, 3 * random)


def test_a_sign_in_one_corner_shows_in_the_average_map_with_any_classifier(study):
    for seed in range(300, 305):
        save(planted(seed, (2, 2))[0], f"new/{seed}.png")
    explain(study / "results", "new", "out", store=study / "store", candidate="concat/knn")
    red, _, blue = np.asarray(Image.open("out/pictures/average-1.jpg"), int).transpose(2, 0, 1)
    assert (red - blue)[:35, :35].mean() > 80
    assert np.abs(red - blue)[100:, 100:].max() < 30


def test_the_page_is_offline_and_shows_the_nearest_training_images(study):
    image = Image.open(study / "cells/ring/3.png")
    image.putpixel((0, 0), (0, 0, 0))
    save(image, "new/<b>#1.png")
    Path("new/broken.png").write_text("no picture")
    result = explain(study / "results", "new", "out", store=study / "store")
    page = result.page.read_text("utf-8")
    assert "&lt;b&gt;#1.png" in page
    assert "http" not in page
    assert "ring is no longer the best class" in page
    assert "broken.png" in result.notes[0]
    assert page.split("most similar training images")[1].split("<br>")[1].startswith("ring/3.png")
    shown = [part.split('"')[0] for part in page.split('src="')[1:]]
    assert len(shown) == 6
    assert all(Path("out", file).is_file() for file in shown)

    again = explain(study / "results", study / "cells/plain/100.png", "out", store="no store")
    assert "need the training data" in again.notes[0]
    assert len(list(Path("out/pictures").iterdir())) == 2
    assert not Path("no store").exists()


def test_a_folder_with_other_files_is_not_written_into(study):
    save(tissue(0), "new/pictures/mine.png")
    with pytest.raises(InputError, match="already holds other files"):
        explain(study / "results", "new", "new")
    assert Path("new/pictures/mine.png").exists()


def test_the_regions_of_a_field_are_drawn_by_their_own_predictions(study):
    save(Image.fromarray(np.hstack([tissue(400), planted(401)[0], tissue(402)])), "field.png")
    Path("field.csv").write_text("path,x,y\n" + "".join(f"field.png,{SIDE * n + 48},48\n" for n in range(3)))
    table = explain(study / "results", "field.csv", "out", crop=SIDE, store=study / "store").table
    features = json.loads(Path("out", table["geojson"][0]).read_text())["features"]
    by_left = {
        one["geometry"]["coordinates"][0][0][0]: one["properties"]["classification"]["name"]
        for one in features
    }
    assert by_left == {0: "plain", SIDE: "ring", 2 * SIDE: "plain"}
    assert set(table["prediction"][:2]) == {"plain", "ring"}


def test_a_slides_lesion_is_its_top_tile_in_the_picture_and_the_geojson():
    def slide(path, seed, lesion):
        pixels = stained(glass(3, 2), 0, 0, 3, 2, seed)
        if lesion is not None:
            stained(pixels, lesion, 1, lesion + 1, 2, seed, ground=(110, 60, 150), nuclei=(230, 170, 210))
        write_slide(path, pixels)

    for seed in range(12):
        slide(f"slides/{'tumour' if seed % 2 else 'normal'}/{seed}.tif", seed, seed % 3 if seed % 2 else None)
    slide("new/case.tif", 50, 2)
    run(
        "slides", mpp=2, tile=56, backbones="texture(size=56)", classifiers="logistic", out="results", **SMALL
    )
    table = explain("results", "new", "out").table
    assert (table["prediction"][0], table["box"][0]) == ("tumour", f"{2 * TILE},{TILE},{3 * TILE},{2 * TILE}")
    features = json.loads(Path("out", table["geojson"][0]).read_text())["features"]
    strongest = max(features, key=lambda one: one["properties"]["measurements"]["evidence for tumour"])
    assert len(features) == 6
    assert strongest["geometry"]["coordinates"][0][::2] == [[448, 224], [672, 448], [448, 224]]
    (drawn,) = Path("out/pictures").glob("*-evidence.jpg")
    red, _, blue = np.asarray(Image.open(drawn), int).transpose(2, 0, 1)
    assert (red - blue)[TILE:, 2 * TILE :].mean() > 100 > 30 > np.abs(red - blue)[:TILE].mean()
    assert pd.read_csv("out/explanations.csv")["box"].tolist() == table["box"].tolist()


def test_a_window_is_wholly_covered_and_what_lies_well_outside_is_untouched():
    image = tissue(0)
    result, before = np.asarray(cover_window(image, Window(0.25, 0.75, 0.25))), np.asarray(image)
    assert len(np.unique(result[60:84, 12:36].reshape(-1, 3), axis=0)) == 1
    assert np.array_equal(result[:56], before[:56])
    assert np.array_equal(result[:, 40:], before[:, 40:])
