"""Which views an extraction makes, in new datasets and in those that have some."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from torchvision import models

from fusebank.core.errors import InputError
from fusebank.core.settings.extraction import ExtractSettings
from fusebank.extractors.backbones import torchvision_models
from fusebank.extractors.plans import Models
from fusebank.extractors.specs import view_specs
from fusebank.flows import compare, extract, predict
from fusebank.store import FeatureStore
from tests.samples import draw

NET, PLAIN = "resnet18(size=32)", 'resnet18(size=32, pool="stages")'
QUIET = {"track": False, "workers": 1}
BARE = QUIET | {"copies": False}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def specs_for(*backbones, having=(), **flags):
    existing = {name: {"spec": spec.stored()} for name, spec in specs_for(*having).items()} if having else {}
    return view_specs(ExtractSettings.of({"data": ".", "backbones": list(backbones)}, flags), existing)


def pools(specs):
    return {name: spec.backbone.pool for name, spec in specs.items()}


def test_a_new_dataset_gets_rich_views_under_their_plain_names():
    assert pools(specs_for()) == {"resnet18": "rich", "mobilenetv2_100": "rich", "resnet50": "rich"}


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ([], {"resnet18": "stages"}),
        (["resnet18", "vgg16"], {"resnet18": "stages", "vgg16": "stages"}),
        (['resnet18(pool="rich")'], {"resnet18": "rich"}),
        (['resnet18(pool="rich")', "resnet18"], {"resnet18+rich": "rich", "resnet18": "stages"}),
    ],
)
def test_in_an_existing_dataset_a_bare_name_means_the_view_that_it_has(asked, expected):
    assert pools(specs_for(*asked, having=['resnet18(pool="stages")'])) == expected


def test_naming_a_view_again_keeps_its_depth_and_augmented_copies():
    old = specs_for("resnet18", bit_depth=12, augment=2)["resnet18"]

    def again(**flags):
        settings = ExtractSettings.of({"data": ".", "backbones": ["resnet18", "vgg16"]}, flags)
        return view_specs(settings, {"resnet18": {"spec": old.stored()}})

    assert again()["resnet18"] == old
    assert again()["vgg16"].bit_depth == 12
    changed = again(bit_depth=14, augment=0)["resnet18"]
    assert (changed.bit_depth, changed.augment) == (14, 0)


def test_both_poolings_keep_their_names_when_extracted_again():
    both = ["resnet18", 'resnet18(pool="stages")']
    assert pools(specs_for(having=both)) == {"resnet18": "rich", "resnet18+stages": "stages"}


def test_an_option_in_brackets_replaces_the_flag_for_that_view_alone():
    specs = specs_for('resnet18(filters=["macenko"], orientations=8)', "resnet18", filters=["gaussian"])
    assert {name: (spec.filters, spec.orientations) for name, spec in specs.items()} == {
        "resnet18+macenko+turns8": (("macenko",), 8),
        "resnet18+gaussian": (("gaussian",), 1),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resnet18(orientations=3)", "orientations cannot be 3"),
        ("resnet18(bit_depth=12)", "Use --bit-depth"),
        ('texture(precision="bf16")', "no effect"),
    ],
)
def test_a_wrong_option_for_one_view_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        specs_for(text)


def test_a_views_own_options_give_the_numbers_that_the_flags_give():
    draw("cells", 2)
    own = 'resnet18(size=32, filter="gaussian(sigma=2)", orientations=4)'
    extract("cells", backbones=[NET, own], store="a", **BARE)
    extract("cells", backbones=NET, filters="gaussian(sigma=2)", orientations=4, store="b", **BARE)
    (plain, filtered), (flagged,) = (FeatureStore(store).load("cells").views.values() for store in "ab")
    assert np.allclose(filtered, flagged, atol=1e-5)
    assert not np.allclose(filtered, plain, atol=1e-2)


def test_like_makes_another_datasets_views_and_test_meets_on_the_shared_blocks():
    draw("old", 10)
    draw("new", 10, start=20)
    extract("old", backbones=PLAIN, resize="pad", **BARE)
    extract("new", backbones=NET, resize="pad", **BARE)
    extract("new", name="alike", like="old", **BARE)
    extract("new", name="named", like="old", backbones=NET, **BARE)
    old, new, alike, named = (FeatureStore().dataset(name).views for name in ("old", "new", "alike", "named"))
    assert alike == named == old != new

    def scores(name, test):
        out = compare(name, test=test, classifiers="lda", folds=2, out=f"{name}-{test}", **QUIET).out
        return pd.read_parquet(out / "predictions.parquet").select_dtypes("floating").to_numpy()

    assert np.allclose(scores("new", "old"), scores("alike", "old"), atol=1e-2)


def test_a_model_trained_on_wrong_features_stops_although_the_store_has_its_rows(monkeypatch):
    draw("cells", 6)
    torch.save(models.googlenet(init_weights=False).state_dict(), "net.pth")
    with monkeypatch.context() as earlier:
        earlier.setenv("FUSEBANK_CACHE", "earlier")
        earlier.setattr(torchvision_models, "RESCALE_INPUT", ())
        extract(
            "cells",
            backbones='torchvision:googlenet(weights="net.pth", size=32, init_weights=false)',
            **QUIET,
        )
    out = compare("cells", classifiers="lda", folds=2, **QUIET).out
    with pytest.raises(InputError, match="extract and compare again"):
        predict(out, "cells", **QUIET)
    assert extract("cells", **BARE).computed == 12


def test_a_saved_view_whose_weights_never_fitted_is_called_wrong():
    torch.save(models.resnet18().state_dict() | {"layer5.weight": torch.zeros(1)}, "net.pth")
    (spec,) = specs_for('resnet18(weights="net.pth")').values()
    view = {"hash": "0" * 32, "spec": json.loads(json.dumps(spec.stored()))}
    with pytest.raises(InputError, match=r"trained on wrong features.*compare again.*layer5\.weight"):
        Models().check_saved({"net": view})
