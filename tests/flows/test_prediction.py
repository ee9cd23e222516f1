import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fusebank.core.errors import InputError
from fusebank.flows import compare, predict, pretrain, run, segment
from fusebank.store import FeatureStore
from fusebank.store.upkeep.sync import sync
from tests.samples import QUICK, draw, picture
from tests.slides import glass, stained, write_slide

METHODS = {"fusions": ["concat"], "classifiers": ["svm", "knn"], "track": False, "workers": 1}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("prediction")
    draw(home / "cells", 16)
    draw(home / "new", 3, start=50)
    backbones = ["resnet18(size=32)", "texture(size=32)"]
    run(
        home / "cells",
        store=home / "store",
        out=home / "results",
        backbones=backbones,
        filters="gaussian",
        **METHODS,
    )
    return home


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_new_images_get_a_class_and_probabilities_without_any_store(home):
    shutil.copytree(home / "new", "new")
    Path("new/normal/cut.png").write_bytes(b"\x89PNG")
    assert predict(home / "results", "new", track=False).computed == 6
    written = pd.read_csv("predictions.csv").set_index("path")
    assert written["error"].dropna().index.tolist() == ["normal/cut.png"]
    written = written.drop("normal/cut.png")
    assert written["prediction"].tolist() == ["abnormal"] * 3 + ["normal"] * 3
    assert np.allclose(written["p_normal"] + written["p_abnormal"], 1)
    assert not Path("fusebank-store").exists()
    with pytest.raises(InputError, match="nwe"):
        predict(home / "results", "nwe", track=False)


def test_cached_features_are_used_and_the_store_is_not_touched(home):
    store = FeatureStore(home / "store")
    before = store.storage.files("")
    cached = predict(home / "results", home / "cells", store=store.url, track=False)
    afresh = predict(home / "results", home / "cells", track=False)
    assert (cached.computed, afresh.computed) == (0, 32)
    assert np.allclose(cached.table["p_normal"], afresh.table["p_normal"], atol=1e-4)
    named = predict(home / "results", home / "new", store=store.url, candidate="concat/knn", track=False)
    assert (named.candidate, named.counts) == ("concat/knn", {"abnormal": 3, "normal": 3})
    by_name = predict(home / "results", "cells", store=store.url, track=False)
    assert by_name.table["p_normal"].tolist() == cached.table["p_normal"].tolist()
    assert store.storage.files("") == before


def test_images_of_another_kind_are_flagged(home):
    Image.new("RGB", (400, 300), "white").save("field.png")
    result = predict(home / "results", "field.png", track=False)
    assert result.table["unfamiliar"].tolist() == [True]
    assert "far from the training data" in result.notes[0]


def test_predictions_never_overwrite_the_manifest(home):
    Path("list.csv").write_text(text := f"path\n{home / 'new/normal/50-50.png'}\n")
    with pytest.raises(InputError, match="the data itself"):
        predict(home / "results", "list.csv", out="list.csv", track=False)
    assert Path("list.csv").read_text() == text


def test_a_colleague_with_a_read_only_store_and_no_images_gets_the_same_leaderboard(home, url, monkeypatch):
    sync(FeatureStore(home / "store").storage, FeatureStore(url).storage)
    monkeypatch.setenv("FUSEBANK_CACHE", os.path.abspath("cache"))  # noqa: PTH100
    before = FeatureStore(url).storage.files("")
    theirs, ours = (
        compare("cells", store=url, **METHODS).leaderboard,
        pd.read_csv(home / "results/leaderboard.csv"),
    )
    assert theirs["classifier"].tolist() == ours["classifier"].tolist()
    assert np.allclose(theirs[["balanced_accuracy", "auc"]], ours[["balanced_accuracy", "auc"]], atol=1e-4)
    assert FeatureStore(url).storage.files("") == before


def test_only_images_classed_abnormal_are_segmented_and_scored(home):
    Image.fromarray(np.eye(48, dtype=np.uint8)).save("mask.png")
    lines = [f"{path},mask.png" for path in sorted((home / "new").rglob("*.png"))]
    Path("list.csv").write_text("\n".join(["path,mask", *lines]))
    result = segment(home / "results", "list.csv", out="out", track=False)
    assert (result.images, result.segmented, result.scored) == (6, 3, 3)
    table = pd.read_csv("out/segmentation.csv").dropna(subset="mask")
    assert set(table["prediction"]) == {"abnormal"}
    mask = np.asarray(Image.open(f"out/{table['mask'].iloc[0]}")) > 0
    assert table["dice"].iloc[0] == pytest.approx(2 * np.trace(mask) / (mask.sum() + 48), abs=1e-4)
    assert Image.open(f"out/{table['overlay'].iloc[0]}").size == (48, 48)
    with pytest.raises(InputError, match=r"--normal.*abnormal, normal"):
        segment(home / "results", "list.csv", normal="NILM", track=False)


def test_a_missed_abnormal_image_counts_as_an_empty_mask(home):
    Image.new("L", (48, 48), 255).save("mask.png")
    Image.new("L", (48, 48)).save("empty.png")
    found, missed, healthy = (
        home / f"new/{name}.png" for name in ("abnormal/51-50", "normal/50-50", "normal/50-51")
    )
    Path("labelled.csv").write_text(
        f"path,mask,label\n{found},mask.png,abnormal\n{missed},mask.png,abnormal\n{healthy},mask.png,normal"
    )
    Path("lesions.csv").write_text(f"path,mask\n{found},mask.png\n{missed},mask.png\n{healthy},empty.png")
    for manifest in ("labelled.csv", "lesions.csv"):
        result = segment(home / "results", manifest, out="out", track=False)
        dice = pd.read_csv("out/segmentation.csv")["dice"].tolist()
        assert (result.segmented, result.scored, result.missed, dice[1]) == (1, 2, 1, 0)
        assert result.scores["dice"] == pytest.approx(dice[0] / 2)
        assert dice[0] > 0


def test_training_images_and_patients_are_marked_and_left_out_of_the_score():
    draw("cells", 8)
    Path("cells/normal/0-0.png").rename("cells/normal/Meier-0.png")
    _, comparison = run("cells", group_pattern=r"^(\w+)-", **QUICK | METHODS | {"fusions": []})
    assert "meier" not in (comparison.out / "model/model.json").read_text().casefold()
    draw("later", 3, start=50)
    shutil.copy("cells/normal/2-2.png", "later/normal/99-renamed.png")
    picture(7, grain=8).save("later/normal/MEIER-new.png")
    result = predict(comparison.out, "later", track=False)
    marks = result.table.set_index("path")["trained_on"]
    assert marks[marks != ""].to_dict() == {
        "normal/99-renamed.png": "image",
        "normal/MEIER-new.png": "patient",
    }
    assert (result.scores["rows"], result.scores["groups"], result.scores["balanced_accuracy"]) == (6, 4, 1)
    assert result.scores["ci_low"] < 0.9
    assert predict(comparison.out, "later", separate_numbering=True, track=False).scores["rows"] == 7


def test_a_model_is_scored_against_the_label_column_that_it_was_trained_on():
    for name, start in (("cells", 0), ("new", 50)):
        paths = draw(name, 8, start=start)
        table = pd.DataFrame({"path": paths, "histology": [path.parent.name for path in paths]})
        table.assign(diagnosis=table["histology"][::-1].tolist()).to_csv(f"{name}.csv", index=False)
    run("cells.csv", out="results", label_column="histology", **QUICK | METHODS)
    scores = [
        predict("results", data, track=False, **options).scores["balanced_accuracy"]
        for data, options in (("new.csv", {}), ("new", {}), ("new.csv", {"label_column": "diagnosis"}))
    ]
    assert scores == [1, 1, 0]


def test_a_model_remembers_its_crop_and_still_takes_cells_that_are_cut_out():
    lines = [f"{path},{path.parent.name},24,24" for path in draw("fields", 6)]
    Path("points.csv").write_text("\n".join(["path,label,x,y", *lines]))
    results = run("points.csv", crop=32, **QUICK | METHODS | {"fusions": []}).comparison.out
    assert set(predict(results, "points.csv", track=False).table["box"]) == {"8,8,40,40"}
    assert len(predict(results, "fields", track=False).table) == 12
    with pytest.raises(InputError, match="trained with --crop 32"):
        predict(results, "points.csv", crop=16, track=False)


def test_a_model_of_patients_gives_a_row_for_each_with_the_images_that_weighed_most():
    draw("cells", 10)
    options = {"group_pattern": r"^(\d+)-", "unit": "patient", "poolings": "spread", "fusions": []}
    results = run("cells", **QUICK | METHODS | options).comparison.out
    draw("later", 4, start=50)
    Path("later/normal/50-cut.png").write_bytes(b"\x89PNG")
    result = predict(results, "later", track=False)
    table = pd.read_csv("predictions.csv").set_index("patient").sort_index()
    assert table["prediction"].to_dict() == {50: "normal", 51: "abnormal", 52: "normal", 53: "abnormal"}
    assert table["images"].tolist() == [2] * 4
    assert {table["top_image_1"][51], table["top_image_2"][51]} == {
        "abnormal/51-50.png",
        "abnormal/51-51.png",
    }
    assert (result.unit, result.scores["rows"]) == ("patient", 4)
    assert predict(results, "cells", track=False).table["trained_on"].eq("image").all()
    picture(1).save("later/normal/nobody.png")
    with pytest.raises(InputError, match=r"none is known for normal/nobody\.png"):
        predict(results, "later", track=False)
    with pytest.raises(InputError, match="--unit image"):
        segment(results, "later", track=False)


def test_a_model_of_whole_slides_tiles_new_ones_alike_and_names_the_telling_tile():
    for number in range(8):
        pixels = stained(glass(4, 2, seed=number), 0, 0, 2, 1, seed=number)
        if number % 2:
            stained(pixels, 1, 0, 2, 1, seed=number + 50, ground=(150, 90, 170))
        write_slide(
            f"{'old' if number < 6 else 'new'}/{['clear', 'lesion'][number % 2]}/s{number}.tif", pixels
        )
    options = {"mpp": 1, "tile": 112, "poolings": "mean", "fusions": [], "classifiers": "svm"}
    results = run("old", **QUICK | METHODS | options).comparison.out
    table = predict(results, "new", track=False).table
    assert table[["prediction", "images"]].to_numpy().tolist() == [["clear", 2], ["lesion", 2]]
    assert table["top_image_1"][1] == "lesion/s7.tif@224,0,448,224"


def test_a_pretrained_encoder_serves_as_a_backbone_and_the_report_says_what_it_saw(home):
    pretrain(home / "cells", out="own.safetensors", size=32, epochs=1, batch_size=16, track=False)
    extraction, comparison = run(home / "cells", backbones="own.safetensors", **METHODS | {"fusions": []})
    assert extraction.views == ["own"]
    assert any("own" in warning and "32" in warning for warning in comparison.summary["warnings"])
    assert str(Path.cwd()) not in str(FeatureStore().dataset("cells").views)
    picture(1).save("one.png")
    assert predict(comparison.out, "one.png", track=False).computed == 1
