import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fusebank.core import file_ids
from fusebank.core.errors import InputError
from fusebank.extractors import filling
from fusebank.extractors.copies import in_datasets
from fusebank.flows import extract, pretrain
from fusebank.store import FeatureStore
from fusebank.store.upkeep.removal import remove
from fusebank.store.upkeep.repair import verify
from fusebank.store.upkeep.sync import sync
from tests.samples import QUICK, draw, flip_bit, picture

NET = "resnet18(size=32)"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(file_ids, "SETTLED_NS", 0)


def counts(data="cells", **options):
    result = extract(data, **QUICK | options)
    assert result.images == result.computed + result.cached + result.failed
    return result.computed, result.cached, result.failed


def features(name="cells"):
    loaded = FeatureStore().load(name)
    return dict(zip(loaded.paths, np.hstack(list(loaded.views.values())), strict=True))


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **options: calls.append(args) or real(*args, **options))
    return calls


def test_a_second_run_computes_nothing_and_does_not_even_import_torch():
    draw("cells", 3)
    assert counts(backbones=NET) == (6, 0, 0)
    script = "from fusebank.flows import extract; import sys; r = extract('cells', track=False)\n"
    script += "print(r.computed, r.cached, r.views, {'torch', 'prefect', 'sklearn'} & set(sys.modules))"
    again = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert again.stdout == "0 6 ['resnet18+32px'] set()\n"


def test_only_added_images_are_computed_and_moved_ones_are_not():
    draw("cells", 3)
    counts()
    draw("cells", 5, start=3)
    assert counts() == (10, 6, 0)
    shutil.move("cells", "elsewhere")
    assert counts("elsewhere") == (0, 16, 0)


def test_a_file_replaced_in_place_is_computed_again_even_with_its_old_size_and_date():
    Path("cells").mkdir()
    picture(0).save(path := Path("cells/a.bmp"))
    picture(1).save("cells/b.bmp")
    counts()
    before, status = features(), path.stat()
    picture(2).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert counts() == (1, 1, 0)
    assert not np.array_equal(features()["a.bmp"], before["a.bmp"])


def test_a_file_that_changes_between_hashing_and_decoding_is_not_stored(monkeypatch):
    path, real = draw("cells", 2)[0], filling.FileHashes.of

    def then_replace(self, files, **options):
        ids = real(self, files, **options)
        picture(99).save(path)
        return ids

    monkeypatch.setattr(filling.FileHashes, "of", then_replace)
    assert extract("cells", **QUICK).failures == {
        "normal/0-0.png": "the file changed while it was being read"
    }


def test_unreadable_files_are_named_and_the_rest_go_on():
    paths = draw("cells", 3)
    paths[0].write_bytes(paths[0].read_bytes()[:200])
    paths[1].write_bytes(b"")
    result = extract("cells", **QUICK)
    assert (result.computed, result.failed) == (4, 2)
    assert result.failures["abnormal/1-0.png"] == "the file is empty"
    assert len(features()) == 4
    assert counts() == (0, 4, 2)


def test_features_do_not_depend_on_the_neighbours_in_a_batch():
    paths = draw("cells", 5)
    picture(7, 300).save("cells/normal/large.png")
    counts(backbones=NET)
    extract(paths[3], store="alone", name="one", backbones=NET, track=False)
    (alone,) = FeatureStore("alone").load("one").views["resnet18+32px"]
    assert np.allclose(alone, features()["abnormal/1-1.png"], rtol=1e-4, atol=1e-5)


def test_the_next_extraction_repairs_a_flipped_bit_that_nobody_has_seen():
    draw("cells", 3)
    counts()
    before, store = features(), FeatureStore()
    flip_bit(
        next(
            Path(store.url, "views", store.dataset("cells").views["texture+32px"]["hash"]).glob(
                "segments/*/c/0/0"
            )
        )
    )
    assert counts() == (6, 0, 0)
    assert verify(store.storage).problems == []
    assert all(np.array_equal(row, before[path]) for path, row in features().items())


def test_unrelated_data_is_refused_without_replace():
    draw("cells", 2)
    draw("other", 2, start=10)
    counts()
    with pytest.raises(InputError, match=r"shares no image.*--replace"):
        counts("other", name="cells")
    assert counts("other", name="cells", replace=True) == (4, 0, 0)


def test_a_missing_or_emptied_folder_leaves_the_dataset_as_it_was():
    paths = draw("cells", 2)
    version = extract("cells", **QUICK).version
    for path in paths:
        path.unlink()
    for _ in range(2):
        with pytest.raises(InputError):
            counts()
        shutil.rmtree("cells", ignore_errors=True)
    assert FeatureStore().dataset("cells").version == version


def test_a_forgotten_group_pattern_is_remembered():
    draw("cells", 4)
    counts(group_pattern=r"^(\d+)-")
    draw("cells", 2, start=4)
    assert "Read as before" in extract("cells", track=False).notes[0]
    assert len(set(FeatureStore().load("cells").groups)) == 6


def test_a_forgotten_label_column_is_remembered_while_the_table_has_it():
    paths = draw("cells", 2)
    table = pd.DataFrame({"path": paths, "histology": list("aabb"), "diagnosis": list("xyxy")})

    def labels(table, **options):
        table.to_csv("list.csv", index=False)
        extract("list.csv", **QUICK | options)
        rows = FeatureStore().dataset("list").rows.set_index("path")
        return "".join(rows["label"][[path.as_posix() for path in paths]])

    assert labels(table, label_column="histology") == "aabb"
    version = FeatureStore().dataset("list").version
    assert labels(table) == labels(table) == "aabb"
    assert FeatureStore().dataset("list").version == version
    assert labels(table, unlabelled=True) == ""
    assert labels(table) == "aabb"
    assert labels(table.drop(columns="histology")) == "xyxy"
    assert labels(table, label_column="histology") == "aabb"
    assert labels(table, ignore_column="histology") == "xyxy"


def test_a_removed_image_is_not_extracted_again():
    draw("cells", 3)
    counts()
    remove(FeatureStore().storage, "cells", images=["0-0.png"])
    result = extract("cells", **QUICK)
    assert (result.images, result.computed, result.passed_over) == (5, 0, {"removed from the store": 1})
    assert "normal/0-0.png" not in features()


def test_the_store_holds_no_absolute_path(tmp_path):
    draw("cells", 2)
    counts(tmp_path / "cells")
    records = "".join(path.read_text() for path in Path("fusebank-store").rglob("*.json"))
    assert tmp_path.name not in records + FeatureStore().dataset("cells").rows.to_csv()


def test_a_dry_run_describes_the_data_and_writes_no_store():
    draw("cells", 4)
    Path("cells/notes.txt").write_text("hello")
    result = extract("cells", dry_run=True, group_pattern=r"^(\d+)-")
    assert result.classes == {"abnormal": {"rows": 4, "groups": 2}, "normal": {"rows": 4, "groups": 2}}
    assert sum(result.passed_over.values()) == 1
    assert not Path("fusebank-store").exists()


def test_copies_are_found_incrementally_and_share_a_group(monkeypatch):
    paths = draw("cells", 4, side=128)
    Image.open(paths[0]).transpose(Image.Transpose.ROTATE_90).save("cells/normal/turned.jpg", quality=90)
    counts(group_pattern="none")
    searches = spy(monkeypatch, in_datasets, "_search")
    Image.open(paths[1]).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save("cells/normal/flipped.png")
    notes = extract("cells", **QUICK).notes
    assert [new.sum() for _, new, _ in searches] == [1]
    assert any("different labels" in note and "normal/flipped.png" in note for note in notes)
    loaded = FeatureStore().load("cells")
    group = dict(zip(loaded.paths, loaded.groups, strict=True))
    assert group["normal/turned.jpg"] == group["normal/0-0.png"]
    assert group["normal/flipped.png"] == group["abnormal/1-0.png"]
    assert len(set(group.values())) == 8


def test_regions_are_rows_that_equal_their_cut_out_twins():
    Path("twin").mkdir()
    (field := picture(0, 200)).save("field.png")
    field.crop((34, 44, 66, 76)).save("twin/cell.png")
    Path("cells.csv").write_text(
        "path,x,y,label\nfield.png,50,60,a\nfield.png,150,140,b\nfield.png,199,0,b\n"
    )
    result = extract("cells.csv", crop=32, **QUICK)
    assert (result.images, result.rows) == (1, 3)
    counts("twin")
    loaded = FeatureStore().load("cells")
    assert len(set(loaded.groups)) == 1
    assert np.array_equal(loaded.views["texture+32px"][loaded.labels == "a"][0], features("twin")["cell.png"])


def test_twelve_bit_data_in_sixteen_bit_files_stops_until_the_depth_is_given():
    Path("cells").mkdir()
    for number in range(5):
        picture(number).convert("L").save(f"cells/plain{number}.png")
    for number in range(2):
        grey = np.asarray(picture(number).convert("L"), float)
        Image.fromarray((grey / 255 * 4095).round().astype(np.uint16)).save(f"cells/deep{number}.png")
    for _ in range(2):
        with pytest.raises(InputError, match=r"nearly black: deep0\.png, deep1\.png.*--bit-depth"):
            counts()
    with pytest.raises(InputError, match="nearly black"):
        pretrain("cells", out="own.safetensors", size=32, epochs=1, track=False)
    counts(bit_depth=12)
    assert np.array_equal(features()["deep0.png"], features()["plain0.png"])


def save_deep(path, number, white):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    grey = np.asarray(picture(number).convert("L"), float)
    Image.fromarray((grey / 255 * white).round().astype(np.uint16)).save(path)


def test_a_dark_file_is_named_and_a_class_of_them_stops_the_run():
    for number in range(6):
        save_deep(f"cells/a/{number}.png", number, 65535)
    save_deep("cells/b/6.png", 6, 4095)
    assert any("nearly black: b/6.png" in note for note in extract("cells", **QUICK).notes)
    for number in (7, 8):
        save_deep(f"cells/b/{number}.png", number, 4095)
    with pytest.raises(InputError, match=r"3 of 3 .* in the class b .*b/6\.png.*one depth"):
        counts()


def test_averaging_orientations_makes_a_turned_picture_the_same():
    Path("cells").mkdir()
    picture(0, 32).save("cells/a.png")
    picture(0, 32).transpose(Image.Transpose.TRANSPOSE).save("cells/b.png")
    for orientations, alike in ((1, False), (8, True)):
        counts(backbones=NET, orientations=orientations)
        assert np.allclose(*features().values(), rtol=1e-4, atol=1e-5) == alike


def test_filters_apply_in_order_and_name_the_view():
    draw("cells", 1)
    seen = []
    for filters in ([], ["gaussian", "gabor"], ["gabor", "gaussian"]):
        assert extract("cells", filters=filters, **QUICK).views == ["+".join(["texture+32px", *filters])]
        seen.append(features()["normal/0-0.png"].tobytes())
    assert len(set(seen)) == 3


def test_images_keep_their_groups_when_the_manifest_is_forgotten():
    lines = [f"{path},{path.parent.name},{path.name[0]}" for path in draw("cells", 4)]
    Path("cells.csv").write_text("\n".join(["path,label,patient", *lines]))
    counts("cells.csv")
    for options, groups in (({}, 4), ({"replace": True}, 8)):
        counts(**options)
        assert len(set(FeatureStore().load("cells").groups)) == groups


def test_a_damaged_record_is_restored_with_its_grouping():
    draw("cells", 2)
    counts(group_pattern=r"^(\d+)-")
    flip_bit(next(Path("fusebank-store").glob("datasets/cells/*.json")))
    assert counts() == (0, 4, 0)
    assert len(set(FeatureStore().load("cells").groups)) == 2
    assert verify(FeatureStore().storage).problems == []


def test_views_of_different_bit_depths_are_not_filled_together():
    draw("cells", 1)
    counts(bit_depth=12)
    counts(store="other", backbones="texture(size=16)", bit_depth=13)
    sync(FeatureStore("other").storage, FeatureStore().storage)
    with pytest.raises(InputError, match="different bit depths"):
        extract("cells", track=False)
