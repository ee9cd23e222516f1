"""`predict` on imported features, with clinical columns, thresholds and the user's own classifier."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from fusebank.cli.main import main
from fusebank.core.errors import InputError
from fusebank.flows import predict
from fusebank.store import FeatureStore
from tests.flows.comparison.test_own_methods import own_code  # noqa: F401 - a fixture

FEATURES = ["area", "hue", "contrast"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FUSEBANK_STORE", str(tmp_path / "store"))


def store_import(*arguments, name="data"):
    assert main(["store", "import", *arguments, "--name", name]) == 0


def cells(count=120, seed=0, gap=4.0):
    """One row a patient. Only the area tells the sick, who are a third."""
    random, sick = np.random.default_rng(seed), np.arange(count) % 3 == 0
    table = pd.DataFrame(random.normal(size=(count, 3)) + np.outer(sick, [gap, 0, 0]), columns=FEATURES)
    return table.assign(label=np.where(sick, "sick", "well"), patient=[f"P{seed}x{n}" for n in range(count)])


def predicted(results, table, **options):
    table.to_csv("later.csv", index=False)
    return predict(results, "later.csv", track=False, **options)


@pytest.mark.parametrize("usual", [{}, {"label": lambda table: table["truth"][::-1].tolist()}])
def test_the_label_column_is_remembered_by_the_dataset_and_its_model(inline, usual):
    home, later = (cells(seed=seed).rename(columns={"label": "truth"}).assign(**usual) for seed in (0, 1))
    home.to_csv("home.csv", index=False)
    store_import("home.csv", "--label-column", "truth")
    store_import("home.csv")
    assert FeatureStore().load("data").labels.tolist() == home["truth"].tolist()
    inline.compare(fusions=[], classifiers="lda")
    answer = predicted(inline.out, later)
    assert answer.scores["balanced_accuracy"] > 0.9
    assert 'from the column "truth", as in training' in " ".join(answer.notes)
    assert predicted(inline.out, cells(seed=2)).scores["balanced_accuracy"] > 0.9
    assert predicted(inline.out, later[[*FEATURES, "patient"]]).scores is None


@pytest.mark.parametrize("route", ["import", "annotate", "export"])
def test_a_label_column_is_forgotten_once_the_labels_come_from_elsewhere(inline, route):
    home, later = (cells(seed=seed).assign(first=["sick", "well"] * 60) for seed in (0, 1))
    home["path"] = [f"{number}.png" for number in range(120)]
    home.to_csv("home.csv", index=False)
    home[["path", "label"]].to_csv("labels.csv", index=False)
    store_import("home.csv", "--label-column", "first")
    if route == "import":
        home.drop(columns="first").to_csv("home.csv", index=False)
        store_import("home.csv")
    elif route == "annotate":
        assert main(["store", "annotate", "data", "labels.csv"]) == 0
    else:
        assert main(["store", "export", "data", "--out", "data.h5"]) == 0
        store_import("data.h5", "--manifest", "labels.csv")
    inline.compare(fusions=[], classifiers="lda")
    assert predicted(inline.out, later).scores["balanced_accuracy"] > 0.9


def test_named_columns_are_matched_by_name_and_a_later_cohort_is_scored(inline):
    cells().to_csv("home.csv", index=False)
    store_import("home.csv")
    inline.compare(fusions=[], classifiers="lda")
    later = cells(60, seed=1)
    plain = predicted(inline.out, later)
    mixed = predicted(
        inline.out, later[["hue", "patient", "contrast", "area"]].assign(extra=later["hue"] ** 2)
    )
    assert mixed.table["p_sick"].tolist() == plain.table["p_sick"].tolist()
    right = plain.table["prediction"].eq(later["label"]).groupby(later["label"]).mean().mean()
    assert 0.9 < right == pytest.approx(plain.scores["balanced_accuracy"])
    assert mixed.scores is None
    with pytest.raises(InputError, match="missing: area"):
        predicted(inline.out, later.drop(columns="area"))

    again = pd.concat(
        [cells()[:2].assign(patient=["new", "newer"]), later[:1].assign(patient="p0x005"), later[1:]]
    )
    assert predicted(inline.out, again).table["trained_on"][:4].tolist() == ["image", "image", "patient", ""]
    store_import("later.csv", name="cohort")
    stored = predict(inline.out, "cohort", track=False)
    assert stored.table["p_sick"][3:].tolist() == plain.table["p_sick"][1:].tolist()
    assert stored.scores["rows"] == 59
    with pytest.raises(InputError, match="cohrot"):
        predict(inline.out, "cohrot", track=False)


def test_two_views_without_headings_are_told_apart_by_their_files_names(inline):
    def save(folder, seed):
        Path(folder).mkdir()
        table = cells(60, seed)
        np.save(f"{folder}/shape.npy", table[FEATURES])
        np.save(f"{folder}/colour.npy", table[FEATURES].to_numpy()[::-1])
        table[["label"]].to_csv(f"{folder}.csv", index=False)

    save("home", 0)
    save("later", 1)
    store_import("home", "--manifest", "home.csv")
    inline.compare(classifiers="lda")
    options = {"manifest": "later.csv", "candidate": "concat/lda", "track": False}
    assert (
        predict(inline.out, "later/colour.npy", features="later/shape.npy", **options).scores["accuracy"]
        > 0.9
    )
    with pytest.raises(InputError, match=r"needs the imported features shape.*--features"):
        predict(inline.out, "later/colour.npy", **options)


def test_the_saved_model_uses_the_threshold_and_the_prevalence(inline):
    cells(600, gap=1.5).to_csv("home.csv", index=False)
    store_import("home.csv")
    later, options = cells(1500, seed=1, gap=1.5), {"fusions": [], "classifiers": "lda"}
    inline.compare(**options)
    even = predicted(inline.out, later).table
    inline.compare(**options, positive="sick", sensitivity=0.95, prevalence=0.02)
    result = predicted(inline.out, later)
    table, sick = result.table, later["label"] == "sick"
    assert even["prediction"][sick].eq("sick").mean() < 0.85
    assert table["prediction"][sick].eq("sick").mean() == pytest.approx(0.95, abs=0.035)
    assert table["positive"].tolist() == table["prediction"].eq("sick").tolist()
    assert result.scores["operating_point"]["sensitivity"] == pytest.approx(table["positive"][sick].mean())
    assert np.allclose(table["p_sick"] / table["p_well"], even["p_sick"] / even["p_well"] * 2 / 98)
    assert any("2 % are positive" in note for note in result.notes)
    right = even["prediction"].eq(later["label"]).groupby(sick).mean().mean()
    assert result.scores["balanced_accuracy"] == pytest.approx(right)
    assert any("not the threshold" in note for note in result.notes)


def test_clinical_columns_need_no_flag_and_may_hold_gaps_and_new_categories(inline):
    def cohort(count, seed):
        table, random = cells(count, seed, gap=0), np.random.default_rng(seed + 9)
        positive = random.random(count) < 0.5
        label = np.where(positive & (table["area"] > -0.3), "sick", "well")
        return table.assign(
            label=label, hpv=np.where(positive, "Positive", "neg"), age=random.integers(20, 70, count)
        )

    cohort(200, 0).to_csv("home.csv", index=False)
    store_import("home.csv", "--clinical", "hpv", "--clinical", "age")
    assert inline.compare(classifiers="svm").summary["best"]["candidate"] == "concat/svm"
    later = cohort(80, 1).astype({"age": object}).rename(columns={"hpv": "HPV"})
    later.loc[0, ["HPV", "age"]] = ["equivocal", "n/a"]
    assert predicted(inline.out, later).scores["balanced_accuracy"] > 0.85
    assert predicted(inline.out, later, candidate="home/svm").scores["balanced_accuracy"] < 0.8
    assert predicted(inline.out, later, candidate="clinical/svm").table["prediction"].ne("").all()
    with pytest.raises(InputError, match="hpv"):
        predicted(inline.out, later.drop(columns="HPV"))


def write_slides(folder, count, seed):
    """A lesion's tile at x = 768 stands out. Each patient has two slides, far apart in the folder."""
    random = np.random.default_rng(seed)
    Path(folder).mkdir()
    for number in range(count):
        tiles = random.normal(size=(10 + number % 5, 6))
        tiles[3, 0] += 9 * (number % 2)
        with h5py.File(f"{folder}/{folder}{number:02}.h5", "w") as file:
            file["features"], file["coords"] = tiles, [(256 * n, 0) for n in range(len(tiles))]
    rows = [
        (f"{folder}{n:02}", f"{folder}-case{n % (count // 2)}", ["clear", "lesion"][n % 2])
        for n in range(count)
    ]
    pd.DataFrame(rows, columns=["slide_id", "case_id", "label"]).to_csv(f"{folder}.csv", index=False)


@pytest.mark.parametrize("unit", ["slide", "patient"])
def test_a_folder_of_slides_gets_a_row_for_each_unit_with_its_telling_tile(inline, monkeypatch, unit):
    write_slides("old", 40, 0)
    write_slides("new", 8, 1)
    store_import("old", "--manifest", "old.csv")
    inline.compare(
        fusions=[], classifiers="lda", poolings="top-k(k=1)", unit=None if unit == "slide" else unit
    )
    monkeypatch.setattr("fusebank.store.exchange.incoming_rows.BATCH_BYTES", 1)
    result = predict(inline.out, "new", manifest="new.csv", track=False)
    table = result.table
    assert len(table[unit].unique()) == len(table) == (8 if unit == "slide" else 4)
    assert table["images"].sum() == 93
    assert table["prediction"].tolist() == table["label"].tolist()
    assert table["top_image_1"][table["label"] == "lesion"].str.contains("@768,0,").all()
    assert (result.scores["groups"], table["trained_on"].unique().tolist()) == (4, [""])
    assert predict(inline.out, "old", manifest="old.csv", track=False).table["trained_on"].eq("image").all()


@pytest.mark.parametrize("candidate", [None, "home/my_method:Nearest"])
def test_the_users_own_classifier_runs_only_when_trusted(inline, own_code, candidate):  # noqa: F811
    cells().to_csv("home.csv", index=False)
    store_import("home.csv")
    inline.compare(fusions=[], classifiers="my_method:Nearest")
    own_code()
    with pytest.raises(InputError, match="--trust my_method"):
        predicted(inline.out, cells(seed=1), candidate=candidate)
    assert not Path("imported").exists()
    assert (
        predicted(inline.out, cells(seed=1), candidate=candidate, trust="my_method").scores["accuracy"] > 0.9
    )
