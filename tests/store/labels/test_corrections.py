import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fusebank.cli.main import main
from fusebank.core.csv_out import write_csv
from fusebank.core.errors import InputError
from fusebank.flows import extract
from fusebank.store import FeatureStore
from fusebank.store.exchange.transfer import export_dataset, import_dataset
from fusebank.store.labels.annotate import annotate
from fusebank.store.labels.diff import diff
from tests.samples import QUICK, draw

SOURCE = pd.DataFrame(
    {
        "path": [f"{n}.png" for n in range(8)],
        "label": list("aabbaabb"),
        "patient": [f"P{n // 2}" for n in range(8)],
    }
).join(pd.DataFrame(np.random.default_rng(0).normal(size=(8, 16))).add_prefix("f"))


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load(store := FeatureStore(tmp_path / "store"), SOURCE[:7])
    return store


def load(store, frame, **flags):
    frame.to_csv("d.csv", index=False)
    return import_dataset(store, [Path("d.csv")], **flags)


def correct(store, flags=(), **columns):
    pd.DataFrame(columns).to_csv("fix.csv", index=False)
    return annotate(store, "d", Path("fix.csv"), **dict(flags))


def column(store, name="label"):
    return "".join(store.dataset("d").rows[name])


def test_a_partial_table_makes_a_new_version_and_the_old_one_stays(store):
    done = correct(store, image=["2", "0.PNG", "1.png"], diagnosis=["A", "b", ""], reader="second reader")
    assert (column(store), done.changed) == ("baabaab", {"label": 2})
    assert "".join(store.dataset(f"d@{done.earlier_version}").rows["label"]) == "aabbaab"
    assert "second reader" not in store.dataset("d").rows.to_csv()


def test_a_table_of_patients_changes_all_their_rows(store):
    correct(store, patient=["p1", "P3"], label=["a", ""], split=["", "test"])
    assert (column(store), store.dataset("d").rows["split"].tolist()) == ("aaaaaab", [""] * 6 + ["test"])


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"path": ["2.png", "3.png"], "patient": "P0"}, {}),
        ({"path": ["2.png", "3.png"], "group": "p0"}, {}),
        ({"patient": ["P1"], "new_patient": ["P0"]}, {}),
        ({"patient": ["P1"], "group": ["P0"]}, {}),
        ({"patient": ["P1"], "really": ["P0"]}, {"group_column": "really"}),
    ],
)
def test_patients_are_corrected_and_stay_so(store, columns, flags):
    correct(store, flags, **columns)
    load(store, SOURCE[:7])
    assert column(store, "group") == "P0P0P0P0P2P2P3"
    assert store.dataset("d").about["group_kind"] == "patient"


def test_only_a_table_of_every_patient_makes_the_patient_the_unit(store):
    correct(store, patient=["P0"], label=["b"])
    assert store.dataset("d").about["labelled_by"] == "image"
    correct(store, patient=["P0", "P1", "P2", "P3"], label=list("xxyy"))
    load(store, SOURCE)
    assert (column(store), store.dataset("d").about["labelled_by"]) == ("xxxxyyyy", "patient")


def test_a_study_arm_or_a_slide_does_not_replace_the_patients(store):
    correct(store, patient=["P0", "P1"], group="treated", label="a")
    correct(store, path=["0.png"], slide=["S1"])
    assert (column(store, "group"), column(store, "slide")) == ("P0P0P1P1P2P2P3", "S1")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"path": ["0.png", "9.png"], "label": "b"}, r'"9.png" \(line 3\)'),
        ({"patient": ["P0", "P9"], "label": "b"}, r'"P9" \(line 3\)'),
        ({"path": ["0.png", ""], "label": "b"}, "line 3"),
        ({"path": ["0.png", "0.png"], "label": ["b", "c"]}, "two labels"),
        ({"nr": [1], "label": "b"}, "which rows"),
        ({"path": ["0.png"], "Befund": "b"}, "--label-column"),
    ],
)
def test_a_faulty_table_changes_nothing(store, columns, message):
    version = store.dataset("d").version
    with pytest.raises(InputError, match=message):
        correct(store, **columns)
    assert store.dataset("d").version == version


def test_a_table_of_mistakes_is_taken_back_as_it_was_written(store):
    rows = store.dataset("d").rows[["path", "id", "label"]].assign(predicted="é", corrected_label="")
    write_csv(rows, Path("mistakes.csv"))
    done = annotate(store, "d", Path("mistakes.csv"))
    assert done.version == done.earlier_version
    write_csv(rows.assign(corrected_label=["+ve", "(empty)", *[""] * 5]), Path("mistakes.csv"))
    assert "+ve" in annotate(store, "d", Path("mistakes.csv")).notes[0]
    assert store.dataset("d").rows["label"][:3].tolist() == ["+ve", "", "b"]


def test_a_correction_survives_until_the_source_changes_that_row(store):
    version = correct(store, path=["0.png", "2.png", "4.png"], label=["b", "a", "b"]).version
    assert load(store, SOURCE[:7]).version == version
    done = load(store, SOURCE[:7].assign(label=list("cabbbab")))
    assert column(store) == "caabbab"
    assert any('source wins: 0.png (corrected to "b", now "c")' in note for note in done.notes)
    load(store, SOURCE[:7])
    assert column(store) == "aaabaab"


def test_a_correction_follows_a_renamed_row_and_one_that_was_away(store):
    correct(store, path=["0.png"], label=["b"])
    load(store, SOURCE[1:7])
    load(store, SOURCE[1:])
    load(store, SOURCE.replace("0.png", "zero.png"))
    assert column(store) == "babbaabb"


@pytest.mark.parametrize(("key", "last"), [({"patient": ["P3"]}, "a"), ({"path": ["6.png"]}, "b")])
def test_a_new_row_takes_on_the_correction_of_its_patient_only(store, key, last):
    correct(store, label="a", **key)
    load(store, SOURCE)
    assert column(store) == "aabbaaa" + last


def test_correcting_back_leaves_no_trace(store):
    rows = store.dataset("d").rows
    correct(store, patient=["P0"], label=["b"])
    correct(store, patient=["P0"], label=["a"])
    assert store.dataset("d").rows.equals(rows)


def test_clinical_facts_of_patients_outlast_an_import_and_reach_new_rows(store):
    flags = {"clinical": ["age"], "site_column": "clinic", "allow_column": ["age"]}
    correct(store, flags, patient=[f"P{n}" for n in range(4)], Age=["1", "2", "", "4"], clinic=list("NNSS"))
    load(store, SOURCE)
    assert (column(store, "clinical:Age"), column(store, "site")) == ("112244", "NNNNSSSS")
    assert store.dataset("d").about["allowed_columns"] == ["age"]


def test_a_clinical_column_of_the_source_is_read_again_without_its_flag(store):
    load(store, SOURCE.assign(age=list("11223344")), clinical="age")
    correct(store, {"clinical": "age"}, patient=["P0"], age=[9])
    load(store, SOURCE.assign(age=list("11553344")))
    assert column(store, "clinical:age") == "99553344"
    load(store, SOURCE)
    assert column(store, "clinical:age") == "99553344"
    load(store, SOURCE, ignore_column="age")
    assert "clinical:age" not in store.dataset("d").rows


@pytest.mark.parametrize("suffix", [".h5", ".parquet"])
def test_an_export_carries_corrections_and_named_columns(store, suffix):
    flags = {"clinical": ["Hb g/dl"], "site_column": "clinic"}
    correct(store, flags, patient=["P0"], label=["b"], clinic=["N"], **{"Hb g/dl": ["12,5"]})
    export_dataset(store, "d", file := Path(f"d{suffix}"))
    import_dataset(other := FeatureStore("other"), [file])
    assert other.dataset("d").rows.equals(store.dataset("d").rows)
    load(other, SOURCE[:7])
    assert (column(other), column(other, "clinical:Hb g/dl")) == ("bbbbaab", "12,512,5")


def test_an_older_export_does_not_undo_a_correction(store):
    export_dataset(store, "d", Path("d.h5"))
    correct(store, path=["0.png"], label=["b"])
    import_dataset(store, [Path("d.h5")])
    assert column(store) == "babbaab"


def test_a_labelled_row_without_a_patient_stops_unless_the_dataset_knows_it(store):
    load(store, SOURCE[:7].replace("P1", ""))
    assert column(store, "group") == "P0P0P1P1P2P2P3"
    with pytest.raises(InputError, match=r'"patient" is empty for 1 of 8 rows, such as 7\.png'):
        load(store, SOURCE.assign(patient=[*SOURCE["patient"][:7], "n/a"]))


def test_labels_from_a_joined_table_are_not_lost_with_its_flag(store):
    SOURCE[["patient", "label"]].drop_duplicates().to_csv("p.csv", index=False)
    load(store, SOURCE.drop(columns="label"), manifest="p.csv")
    with pytest.raises(InputError, match="Give that --manifest again"):
        load(store, SOURCE.drop(columns="label"))
    assert column(store) == "aabbaabb"


def test_a_gap_among_the_names_of_patients_stops_too(store):
    names = ["Oak", "Oak", "", "Yew", "Fir", "Fir", "Elm", "Elm"]
    with pytest.raises(InputError, match='"patient_name" is empty for 1 of 8'):
        load(store, SOURCE.drop(columns="patient").assign(patient_name=names), replace=True)


def test_diff_lists_what_was_added_removed_and_relabelled(store, capsys):
    first = store.dataset("d").version
    load(store, SOURCE[1:].replace("5.png", "five.png"))
    correct(store, path=["2.png", "3.png"], label=["a", ""], patient=["", "P9"])
    found = diff(store, f"d@{first}", "d")
    assert (found.added, found.removed) == (["7.png"], ["0.png"])
    assert found.relabelled == [{"path": "2.png", "before": "b", "after": "a"}]
    assert {name: [change["after"] for change in rows] for name, rows in found.changed.items()} == {
        "group": ["P9"],
        "path": ["five.png"],
    }
    assert main(["store", "diff", f"d@{first[:6]}", "d", "--store", store.url]) == 0
    assert "1 added, 1 removed, 1 relabelled" in capsys.readouterr().out
    assert main(["store", "annotate", "d", "fix.csv", "--store", store.url, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["changed"] == {"label": 0, "group": 0}


def test_patients_that_are_stored_as_codes_are_named_as_the_lab_knows_them(store):
    names = [["Red Oak", "Grey Yew", "Tall Fir", "Old Elm"][n // 2] for n in range(8)]
    load(store, SOURCE.drop(columns="patient").assign(patient_name=names), replace=True)
    correct(store, patient_name=["grey yew"], label=["a"])
    assert column(store) == "aaaaaabb"
    correct(store, patient=[store.load("d").groups[0]], label=["c"])
    assert column(store) == "ccaaaabb"
    assert not any(b"Yew" in file.read_bytes() for file in Path("store/datasets").rglob("*.json"))
    assert "Yew" not in store.dataset("d").rows.to_csv()


def test_one_region_of_a_picture_is_corrected_by_its_box(store):
    rows = {"path": "f.png", "box": ["0,0,9,9", "5,5,14,14"], "label": "a"}
    store.add_features("d", {"v": np.eye(2)}, rows)
    correct(store, path=["f.png"], box=["5,5,14,14"], label=["b"])
    assert column(store) == "ab"


def test_a_correction_and_a_table_of_patients_outlast_the_next_extraction(store):
    draw(Path("cells"), 2)
    pd.DataFrame({"patient": range(4), "age": [30, 41, 52, 63], "surname": "X"}).to_csv("p.csv", index=False)
    options = QUICK | {"store": store.url, "name": "d", "replace": True, "group_pattern": r"^(\d+)-"}
    extract("cells", manifest="p.csv", clinical="age", **options)
    rows = store.dataset("d").rows
    assert rows["clinical:age"].tolist() == [str(30 + 11 * int(group)) for group in rows["group"]]
    version = correct(store, path=[rows["path"][0]], label=["unsure"]).version
    again = extract("cells", store=store.url, name="d", track=False)
    assert (again.version, again.classes["unsure"]["rows"]) == (version, 1)


def test_a_remembered_clinical_column_is_not_called_unused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw(tmp_path / "cells", 2)
    files = sorted(path.as_posix() for path in Path("cells").glob("*/*"))
    pd.DataFrame({"path": files, "label": "a", "age": range(30, 30 + len(files))}).to_csv(
        "t.csv", index=False
    )
    extract("t.csv", clinical="age", **QUICK)
    assert extract("t.csv", **QUICK).roles == [
        "Columns of t.csv: path (file name), label (label), age (clinical fact, as before)."
    ]
