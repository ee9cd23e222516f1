import json

import pytest

from fusebank.core.settings.sources import SourceSettings
from fusebank.flows import extract
from fusebank.store import FeatureStore
from fusebank.store.sources.annotations import regions
from fusebank.store.sources.annotations.frames import PictureFrame
from fusebank.store.sources.read import list_source
from tests.samples import QUICK
from tests.slides import TILE, glass, stained, write_slide


def square(left, top, right, bottom):
    return [[x * TILE, y * TILE] for x, y in ((left, top), (right, top), (right, bottom), (left, bottom))]


def area(name, *rings, kind="annotation"):
    about = {"objectType": kind} | ({"classification": {"name": name}} if name else {})
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings}, "properties": about}


@pytest.fixture
def folder(tmp_path):
    write_slide(tmp_path / "data/s.tif", stained(glass(10, 4), 0, 0, 8, 3))
    return tmp_path / "data"


def test_a_polygon_labels_the_tiles_inside_it(folder, tmp_path):
    triangle = [[5 * TILE, 0], [8 * TILE, 0], [5 * TILE, 3 * TILE]]
    shapes = [
        area("Stroma", square(0, 0, 1, 1)),
        area("Tumor", square(0, 0, 3.4, 3), square(1, 1, 2, 2)),
        area("Ignore*", square(2, 2, 3, 3)),
        area("Necrosis", triangle),
        area("", square(0, 0, 10, 4)),
        area("Lymphocyte", square(9, 0, 9.25, 0.25), kind="cell"),
    ]
    (folder / "s.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": shapes}))
    extract(folder, store=tmp_path / "store", workers=1, **QUICK)
    dataset = FeatureStore(tmp_path / "store").dataset("data")
    found = {
        label: {tuple(int(edge) // TILE for edge in box.split(",")[:2]) for box in boxes}
        for label, boxes in dataset.rows.groupby("label")["box"]
    }
    assert found == {
        "Stroma": {(0, 0)},
        "Tumor": {(1, 0), (2, 0), (0, 1), (2, 1), (0, 2), (1, 2)},
        "Necrosis": {(5, 0), (6, 0), (5, 1)},
        "Lymphocyte": {(9, 0)},
    }
    assert dataset.about["labelled_by"] == "image"
    assert len(set(FeatureStore(tmp_path / "store").load("data").groups)) == 1


def test_microns_follow_the_slides_own_scale_and_start_at_its_scanned_area(folder, monkeypatch):
    (folder / "cells.tsv").write_text(
        "Image\tClass\tCentroid X µm\tCentroid Y µm\ns.tif\tTumor\t100\t50\n", "utf-8"
    )
    settings = SourceSettings(data=folder / "cells.tsv", crop=20)
    assert list_source(settings).rows["box"].tolist() == ["190,90,210,110"]
    monkeypatch.setattr(
        regions, "frame_of", lambda file: PictureFrame((2240, 896), 1, True, (1000, 300), (0.5, 0.5))
    )
    assert list_source(settings).rows["box"].tolist() == ["1190,390,1210,410"]
