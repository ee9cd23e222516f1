"""One table gives one answer, as a manifest, a feature table or an exchange file."""

import h5py
import numpy as np
import pandas as pd
import pytest
import xlwt

from fusebank.core.errors import InputError
from fusebank.core.settings.sources import ColumnSettings, SourceSettings
from fusebank.store.exchange.incoming import read_features
from fusebank.store.sources.read import list_source

WHO = np.repeat(np.arange(4), 3)
PATHS = [f"{n:02}.png" for n in range(12)]
LABELS = ["ab"[n % 2] for n in WHO]
PATIENTS = [f"P{n}" for n in WHO]
VALUES = np.random.default_rng(0).normal(size=(12, 3))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in PATHS:
        (tmp_path / path).touch()


def as_manifest(frame, **flags):
    frame.to_csv("m.csv", index=False)
    return list_source(SourceSettings(data="m.csv", **flags))


def as_feature_table(frame, **flags):
    frame.join(pd.DataFrame(VALUES).add_prefix("f")).to_csv("m.csv", index=False)
    found = read_features(["m.csv"], ColumnSettings(**flags))
    assert found.widths == {"m": 3}
    return found


def as_exchange_file(frame, **flags):
    with h5py.File("m.h5", "w") as file:
        file["features/m"] = VALUES
        for name, cells in frame.items():
            file[name] = cells.tolist()
    return read_features(["m.h5"], ColumnSettings(**flags))


@pytest.fixture(params=[as_manifest, as_feature_table, as_exchange_file])
def read(request):
    def run(flags=(), **columns):
        return request.param(pd.DataFrame({"path": PATHS, "label": LABELS} | columns), **dict(flags))

    return run


@pytest.mark.parametrize("heading", ["patient", "MRN", "Participant ID", "patient_code", "Patientennummer"])
def test_a_slide_column_never_hides_the_patient(read, heading):
    found = read(slide_id=["A1", "A1", "A2"] * 4, **{heading: 100 + WHO})
    assert (found.rows["group"].tolist(), found.group_kind) == ([str(100 + n) for n in WHO], "patient")
    assert found.rows["slide"].tolist() == ["A1", "A1", "A2"] * 4
    assert f"{heading} (patient)" in str(found.roles[0])


@pytest.mark.parametrize("groups", [["HE", "IHC", "PAS"] * 4, [f"arm {n // 2}" for n in WHO]])
def test_a_column_headed_group_neither_replaces_nor_joins_patients(read, groups):
    found = read(group=groups, patient=PATIENTS)
    assert found.rows["group"].tolist() == PATIENTS
    assert "unused:group" not in found.rows
    assert str(found.roles[0]).endswith("Not used: group.")


def test_a_group_that_holds_whole_cases_is_kept_and_one_that_divides_them_is_not(read):
    families = [f"F{n // 2}" for n in WHO]
    assert read(group=families, case=PATIENTS).rows["group"].tolist() == families
    assert read(group=["x", "y"] * 6, case=PATIENTS).rows["group"].tolist() == PATIENTS


def test_a_group_that_divides_the_slides_is_not_kept_unless_slide_names_recur(read):
    assert read(group=["x", "y"] * 6, slide=PATIENTS).rows["group"].tolist() == PATIENTS
    assert read(group=PATIENTS, slide=["A1", "A2"] * 6).rows["group"].tolist() == PATIENTS


def test_a_chosen_group_column_does_not_free_the_patients(read):
    found = read({"group_column": "block"}, block=[f"B{n // 2}" for n in range(12)], patient=PATIENTS)
    assert found.patient_columns == ["unused:patient"]


def test_patients_names_are_never_the_groups_themselves(read):
    found = read(patient_name=[["Oak", "Yew", "Fir", "Elm"][n] for n in WHO])
    assert (set(found.rows["group"]), found.patient_columns) == ({""}, ["unused:patient_name"])


def test_the_spellings_of_a_number_are_one_patient(read):
    cells = [[f"{n + 101}", f"{n + 101}.0", f"{n + 101:05}"][row % 3] for row, n in enumerate(WHO)]
    assert read(patient=cells).rows["group"].tolist() == [str(n + 101) for n in WHO]


@pytest.mark.parametrize(("heading", "column"), [("patient", "group"), ("Fall", "unused:Fall")])
def test_an_id_typed_on_its_first_row_only_is_filled_down(read, heading, column):
    cells = [patient if row % 3 == 0 else "" for row, patient in enumerate(PATIENTS)]
    assert read(**{heading: cells}).rows[column].tolist() == PATIENTS


def test_gaps_are_not_filled_across_a_change_of_label(read):
    cells = [f"P{row}" if row % 4 == 0 else "" for row in range(12)]
    assert read(patient=cells).rows["group"].tolist() == cells


def test_a_row_without_a_patient_has_that_of_its_slide_unless_slide_names_recur(read):
    cells = ["P0", "P0", "", *PATIENTS[3:]]
    assert read(patient=cells, slide=[f"S{n}" for n in WHO]).rows["group"].tolist() == PATIENTS
    assert read(patient=cells, slide=["A1", "A1", "A2", *["A1"] * 8, "A2"]).rows["group"].tolist() == cells


def test_an_ignored_column_has_no_role_and_is_not_searched(read):
    found = read({"ignore_column": ["Subject", "n"]}, subject=["x", "y"] * 6, n=WHO)
    assert (set(found.rows["group"]), found.rows.filter(like="unused:").shape[1]) == ({""}, 0)


def test_only_named_columns_are_clinical_and_they_stay_as_typed(read):
    ages = ["45,5", "n/a", "", *map(str, range(30, 39))]
    flags = {"clinical": ["age"], "site_column": "clinic"}
    found = read(flags, Age=ages, clinic=["North", "north", "n/a"] * 4, surname=list("abcdefghijkl"))
    assert found.rows["clinical:Age"].tolist() == ages
    assert found.rows["site"].tolist() == ["North", "North", ""] * 4
    assert [name for name in found.rows if ":" in name] == ["clinical:Age", "unused:surname"]
    with pytest.raises(InputError, match=r'no column "hpv".*--clinical'):
        read({"clinical": ["hpv"]})


def test_given_folds_are_named_as_unused(read):
    found = read(fold_0=["train", "test"] * 6, fold=WHO)
    assert any("fold" in note and "are not used" in note for note in found.notes)
    assert set(found.rows["split"]) == {""}


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([frame.columns, *frame.to_numpy().tolist()]):
        for place, cell in enumerate(cells):
            sheet.write(row, place, cell)
    book.save(path)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "ods": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "xls": write_xls,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_promised_format_opens_as_a_real_writer_makes_it(kind):
    frame = pd.DataFrame({"path": PATHS, "label": LABELS, "patient": 7 + WHO, "area": VALUES[:, 0]})
    WRITERS[kind](frame, f"m.{kind}")
    expected = [[path, label, str(7 + n)] for path, label, n in zip(PATHS, LABELS, WHO, strict=True)]
    features = read_features([f"m.{kind}"], ColumnSettings())
    for found in (list_source(SourceSettings(data=f"m.{kind}")), features):
        assert found.rows[["path", "label", "group"]].to_numpy().tolist() == expected
    np.testing.assert_allclose(features.matrices["m"], VALUES[:, :1], rtol=1e-6)
