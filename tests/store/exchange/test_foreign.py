import numpy as np
import pandas as pd
import pytest

from fusebank.core.errors import InputError
from fusebank.core.settings.sources import ColumnSettings
from fusebank.store.exchange.column_names import in_column_order
from fusebank.store.exchange.incoming import read_features

COUNT = 20
VALUES = np.random.default_rng(0).normal(size=(COUNT, 4)).astype("float32")
CLASSES = np.arange(COUNT) % 2
WORDS = np.array(["low", "high"])[CLASSES].tolist()
NAMES = [f"{n:03}" for n in range(COUNT)]
SHUFFLE = np.random.default_rng(1).permutation(COUNT)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(tmp_path):
    def run(*names, manifest=None, **columns):
        if manifest is not None:
            pd.DataFrame(manifest).to_csv("manifest.csv", index=False)
            manifest = tmp_path / "manifest.csv"
        return read_features(
            [tmp_path / name for name in names], ColumnSettings(manifest=manifest, **columns)
        )

    return run


def frame(**columns):
    return pd.DataFrame(VALUES).rename(columns=str).assign(**columns)


WRITERS = {
    "v.npy": lambda path: np.save(path, VALUES),
    "indexed.csv": lambda path: frame().to_csv(path),
    "numbered.csv": lambda path: frame().to_csv(path, index=False),
    "bare.csv": lambda path: np.savetxt(path, VALUES),
    "german.csv": lambda path: frame().to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig"),
    "v.tsv": lambda path: frame().add_prefix("f").to_csv(path, sep="\t"),
    "v.parquet": lambda path: frame().to_parquet(path),
    "lists.parquet": lambda path: pd.DataFrame({"embedding": list(VALUES)}).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_matrix_gives_its_numbers(read, name):
    WRITERS[name](name)
    foreign = read(name, manifest={"label": WORDS})
    matrix = foreign.matrices[name.partition(".")[0]]
    assert matrix.dtype == np.float32
    np.testing.assert_array_equal(matrix, VALUES)
    assert foreign.rows["label"].tolist() == WORDS
    assert foreign.rows["path"].is_unique


def test_rows_are_matched_by_name_and_the_rest_are_listed(read):
    frame(id=NAMES).iloc[SHUFFLE].to_csv("a.csv", index=False)
    frame(file=[f"/home/ana/x/{name}.png" for name in NAMES])[1:].to_parquet("b.parquet")
    foreign = read("a.csv", "b.parquet", manifest={"id": NAMES[:-1], "label": WORDS[:-1], "patient": "p"})
    for matrix in foreign.matrices.values():
        np.testing.assert_array_equal(matrix, VALUES[1:-1])
    assert foreign.rows["path"].tolist() == NAMES[1:-1]
    assert foreign.group_kind == "patient"
    assert any("not in manifest.csv: 019" in note for note in foreign.notes)
    assert any("not in b.parquet: 000" in note for note in foreign.notes)


def test_a_saved_index_that_holds_the_names_is_matched(read):
    frame().iloc[SHUFFLE].to_csv("a.csv")
    foreign = read("a.csv", manifest={"id": range(COUNT), "label": WORDS})
    np.testing.assert_array_equal(foreign.matrices["a"], VALUES)


def test_ids_ahead_of_a_bare_matrix_name_its_rows(read):
    ids = 1000 + 7 * np.arange(COUNT)
    np.savetxt("a.csv", np.c_[ids, VALUES][SHUFFLE], delimiter=",")
    np.testing.assert_array_equal(read("a.csv", manifest={"id": ids, "label": WORDS}).matrices["a"], VALUES)


def test_one_file_name_in_two_folders_is_not_guessed(read):
    frame(path=["x", *NAMES[1:]]).to_csv("a.csv", index=False)
    foreign = read("a.csv", manifest={"path": ["p/x.png", "q/x.png", "001"], "label": WORDS[:3]})
    assert foreign.rows["path"].tolist() == ["001"]


def test_a_label_column_with_a_repeated_name_is_named_by_position(read):
    for name, width in (("a.csv", 4), ("b.csv", 3)):
        pd.concat([pd.DataFrame(VALUES[:, :width]), pd.DataFrame(CLASSES)], axis=1).to_csv(name, index=False)
    with pytest.raises(InputError, match="--label-column=-1"):
        read(".")
    with pytest.raises(InputError, match='2 columns called "0"'):
        read(".", label_column="0")
    foreign = read(".", label_column="-1")
    np.testing.assert_array_equal(foreign.matrices["b"], VALUES[:, :3])
    assert foreign.rows["label"].tolist() == ["0", "1"] * 10


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("q", CLASSES * 5 + 2),
        ("q", np.arange(COUNT) % 4),
        ("q", SHUFFLE + 1),
        ("q", np.arange(COUNT) // 2 * 7),
        ("Class", CLASSES),
        ("scan_id", SHUFFLE * 3),
        ("stain", "pap"),
    ],
)
def test_no_label_or_id_becomes_a_feature(read, name, values):
    frame(**{name: values}).to_csv("a.csv", index=False)
    foreign = read("a.csv", manifest={"label": WORDS, "group": np.arange(COUNT) // 2})
    np.testing.assert_array_equal(foreign.matrices["a"], VALUES)
    assert any(name in str(line).partition("a.csv")[2] for line in foreign.roles)


def test_counts_and_constants_stay_features(read):
    frame(holes=SHUFFLE % 3, constant=1).to_csv("a.csv", index=False)
    assert read("a.csv", manifest={"label": WORDS}).matrices["a"].shape == (COUNT, 6)


def test_a_file_of_labels_is_not_a_view(read):
    np.save("a.npy", VALUES)
    np.save("labels.npy", CLASSES)
    foreign = read(".")
    assert (list(foreign.matrices), foreign.rows["label"].tolist()) == (["a"], ["0", "1"] * 10)


@pytest.mark.parametrize("value", ["nan", "inf", "", "1e60", "oops", "1.200,5"])
def test_a_value_that_is_no_number_names_its_row(read, value):
    table = frame(id=NAMES).astype(str)
    table.loc[7, "2"] = value
    table.to_csv("a.csv", index=False)
    with pytest.raises(InputError, match=r'row 8 \(007\).*column 2 \("2"\)'):
        read("a.csv")


def test_points_beside_decimal_commas_are_not_guessed(read, tmp_path):
    (tmp_path / "a.csv").write_text("a;b\n0,5;1.500\n1,5;8\n")
    with pytest.raises(InputError, match=r'"1\.500"'):
        read("a.csv")


@pytest.mark.parametrize(
    ("table", "manifest", "message"),
    [
        (frame(id=[*NAMES[1:], "Total"]), {"label": WORDS}, "sum up the others"),
        (frame(), {"label": WORDS[1:]}, "20 rows.*has 19"),
        (frame(label=WORDS), {"label": sorted(WORDS)}, "labels disagree"),
        (frame(id=NAMES), {"id": [f"s{n}" for n in NAMES], "label": WORDS}, "No name"),
        (frame(id="x", patient="p"), {"id": NAMES, "label": WORDS}, "repeated"),
        (frame(id=NAMES), {"id": ["001", "001"], "label": ["a", "b"]}, "two labels"),
    ],
)
def test_rows_that_cannot_be_lined_up_are_refused(read, table, manifest, message):
    table.to_csv("a.csv", index=False)
    with pytest.raises(InputError, match=message):
        read("a.csv", manifest=manifest)


def test_pickles_and_cut_files_are_refused(read, tmp_path):
    np.save("a.npy", np.array([{}]), allow_pickle=True)
    np.save("b.npy", VALUES)
    (tmp_path / "b.npy").write_bytes((tmp_path / "b.npy").read_bytes()[:-8])
    (tmp_path / "c.h5").write_bytes(b"not HDF5")
    (tmp_path / "d.csv").write_text("a,b\n1,2\n3\n")
    for name in ("a.npy", "b.npy", "c.h5", "d.csv", "gone.csv"):
        with pytest.raises(InputError, match=name):
            read(name)


def patients_table(**columns):
    """40 patients of 3 rows that look alike, in no order."""
    draw = np.random.default_rng(2)
    who = draw.permutation(np.repeat(np.arange(40), 3))
    values = draw.normal(size=(40, 8))[who] + 0.3 * draw.normal(size=(120, 8))
    table = pd.DataFrame(values).add_prefix("f").assign(label=draw.permutation(40)[who] % 2)
    table.assign(**{name: make(who) for name, make in columns.items()}).to_csv("a.csv", index=False)
    return who


@pytest.mark.parametrize(
    "make",
    [
        lambda who: who + 1,
        lambda who: 48100231 + who,
        lambda who: 9_000_000 + 7 * np.arange(len(who))[::-1],
        lambda who: 3 * np.arange(len(who)),
    ],
)
def test_numbers_that_mark_patients_under_any_heading_are_no_feature(read, make):
    who = patients_table(dossier=make)
    found = read("a.csv")
    assert found.widths == {"a": 8}
    assert found.rows["unused:dossier"].tolist() == list(map(str, make(who)))
    assert read("a.csv", allow_column="dossier").widths == {"a": 9}


def test_ages_counts_and_pixels_stay_features(read):
    counts = np.random.default_rng(3).poisson(20, 120)
    pixels = {f"pixel{n}": lambda who, n=n: (who * (n + 3)) % 37 for n in range(4)}
    patients_table(age=lambda who: 30 + who % 33, nuclei=lambda _: counts, **pixels)
    assert read("a.csv").widths == {"a": 14}


@pytest.mark.parametrize(
    "above", ["Cohort report,,,,,\n,,,,,\n", "Cohort report\n\n", "Pap study, spring; 2024\nBy the lab\n"]
)
def test_a_title_above_the_header_is_skipped(read, tmp_path, above):
    text = frame().add_prefix("f").assign(id=NAMES, label=WORDS).to_csv(index=False)
    (tmp_path / "a.csv").write_text(above + text)
    found = read("a.csv")
    np.testing.assert_array_equal(found.matrices["a"], VALUES)
    assert found.rows["path"].tolist() == NAMES


def test_r_writes_no_heading_over_its_row_names(read):
    frame().add_prefix("V").set_axis([f"s{n}" for n in NAMES]).to_csv("a.csv", sep=" ", index_label=False)
    found = read("a.csv")
    np.testing.assert_array_equal(found.matrices["a"], VALUES)
    assert found.rows["path"][1] == "s001"


def test_named_features_are_put_in_the_wanted_order():
    have = ["Area", "hue", "spare", "solidity"]
    assert np.array_equal(in_column_order("v", VALUES, have, ["solidity", "area"]), VALUES[:, [3, 0]])
    assert in_column_order("v", VALUES, list("0123"), ["V1", "V2", "V3", "V4"]) is VALUES
    with pytest.raises(InputError, match="missing: entropy"):
        in_column_order("v", VALUES, have, ["Area", "hue", "solidity", "entropy"])


def test_dates_with_points_are_text_and_not_faulty_features(read):
    frame(label=WORDS, Aufnahme=[f"{n + 1:02}.05.2021" for n in range(COUNT)]).to_csv("v.csv", index=False)
    assert read("v.csv").widths == {"v": 4}


def test_a_file_named_clinical_gives_only_the_columns_that_are_named(read):
    frame(label=WORDS).to_csv("v.csv", index=False)
    pd.DataFrame({"age": 40.5 + SHUFFLE, "bmi": VALUES[:, 0] + 25}).to_csv("clinical.csv", index=False)
    found = read("v.csv", "clinical.csv", clinical=["age"])
    assert found.widths == {"v": 4}
    assert "clinical:age" in found.rows
    assert "Not stored, as --clinical does not name them: bmi." in found.notes
