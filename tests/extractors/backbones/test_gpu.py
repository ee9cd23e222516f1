"""The GPU path. Without a card, torch's fake tensors and the CPU stand in for one."""

import logging
import subprocess
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from fusebank.core.errors import InputError
from fusebank.extractors.backbones import devices, gpu, network
from fusebank.extractors.backbones.backbone import Backbone
from fusebank.extractors.backbones.cpu.layer_folding import fold_layers
from fusebank.extractors.backbones.network import Network
from fusebank.extractors.specs import BackboneSpec
from fusebank.flows import extract
from fusebank.store import FeatureStore
from tests.samples import draw, picture

CPU, CARD = torch.device("cpu"), torch.device("cuda:0")
MODELS = [
    "resnet18(size=64)",
    'mobilenetv3_small_050(weights="random", size=64)',
    'vit_tiny_patch16_224(weights="random", size=64, depth=2)',
]
PIXELS = np.stack([picture(number, 64) for number in range(3)])
needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def backbone(name=MODELS[0]):
    return Backbone(BackboneSpec.parse(name))


def distance(found, expected):
    return (np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()


@pytest.fixture
def cpu_as_gpu(monkeypatch):
    """Networks on the CPU are prepared and checked as those on a GPU are."""
    monkeypatch.setattr(Network, "_prepare_for_cpu", Network._prepare_for_gpu)
    monkeypatch.setattr(network, "CPU_BATCH_PIXELS", 3 * 64 * 64)


def plain_rows(name=MODELS[0]):
    plain = backbone(name)
    scaled = (torch.tensor(PIXELS) / 255 - torch.tensor(plain.model.mean)) / torch.tensor(plain.model.std)
    with torch.no_grad():
        return plain.pooled(scaled.permute(0, 3, 1, 2)).numpy()


@pytest.mark.parametrize(("name", "precision"), [*((name, "fp32") for name in MODELS), (MODELS[0], "bf16")])
def test_folded_layers_give_the_plain_models_numbers(cpu_as_gpu, name, precision):
    quick = Network(backbone(name), precision, CPU)
    kinds = {type(module) for module in quick.module.modules()}
    assert gpu.Folded in kinds
    assert not kinds & {torch.nn.Conv2d, torch.nn.BatchNorm2d}
    assert distance(quick(PIXELS), plain_rows(name)) < (1e-4 if precision == "fp32" else 0.15)


def test_wrong_speed_ups_are_dropped_and_the_user_is_told(cpu_as_gpu, monkeypatch, caplog):
    monkeypatch.setitem(gpu.AFTERWARDS, "relu", lambda maps, numbers, algorithm: maps.relu_() * 1.01)
    with caplog.at_level(logging.INFO, "fusebank"):
        assert distance(Network(backbone(), "fp32", CPU)(PIXELS), plain_rows()) < 1e-5
    assert "without fusebank's speed-ups, because they change its numbers" in caplog.text


@pytest.mark.parametrize(
    "fault", [lambda rows: rows * 1.01, lambda rows: rows * np.nan, lambda rows: rows.roll(1, 0)]
)
def test_a_device_that_gives_other_numbers_stores_nothing(cpu_as_gpu, monkeypatch, tmp_path, fault):
    real = Network.rows_on_device
    monkeypatch.setattr(Network, "rows_on_device", lambda self, pixels: fault(real(self, pixels)))
    draw(tmp_path / "cells", 1)
    with pytest.raises(InputError, match=r"differs from the CPU.*--device cpu"):
        extract(tmp_path / "cells", store=tmp_path / "store", backbones=MODELS[0], device="cpu", track=False)
    assert not list((tmp_path / "store").glob("views/*/segments/*"))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_device_that_is_wrong_only_in_the_embedding_is_refused(cpu_as_gpu, monkeypatch, precision):
    real = Network.rows_on_device

    def without_embedding(self, pixels):
        rows = real(self, pixels)
        return torch.cat([rows[:, :-512], 0 * rows[:, -512:]], 1)

    monkeypatch.setattr(Network, "rows_on_device", without_embedding)
    with pytest.raises(InputError, match="differs from the CPU"):
        Network(backbone(), precision, CPU)


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="this torch was built without CUDA")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("precision", "folds"), [("fp32", True), ("fp16", True), ("fp32", False)])
def test_no_tensor_is_left_behind_on_the_cpu(monkeypatch, name, precision, folds):
    monkeypatch.setattr(Network, "_prepare_for_gpu", lambda self, backbone: None)
    loaded = backbone(name)
    on_card = Network(loaded, precision, CARD)
    with torch.no_grad():
        module = (
            fold_layers(loaded.pooled, loaded.probe(1), partial(gpu.pack, on_card.dtype))
            if folds
            else loaded.pooled
        )
        loaded.pooled(loaded.probe(1))
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    # torch will not swap a parameter for a fake one, but it will a buffer.
    for layer in module.modules():
        layer._buffers.update(layer._parameters)
        layer._parameters.clear()
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        module._apply(mode.from_tensor)
        on_card.move(module)
        rows = on_card.rows_on_device(torch.zeros(130, 64, 64, 3, dtype=torch.uint8))
    assert (rows.device, rows.dtype, rows.shape) == (CARD, torch.float32, (130, sum(loaded.pooled.blocks)))


def test_two_batches_at_a_time_have_a_stream_each_and_give_it_back(monkeypatch):
    current = []

    @contextmanager
    def using(stream):
        current.append(stream)
        yield

    monkeypatch.setattr(devices, "_streams", devices.cache(devices._streams.__wrapped__))
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: SimpleNamespace(wait_stream=lambda other: None))
    monkeypatch.setattr(torch.cuda, "default_stream", lambda device: None)
    monkeypatch.setattr(torch.cuda, "device", lambda device: using(None))
    monkeypatch.setattr(torch.cuda, "stream", using)
    with pytest.raises(RuntimeError), devices.turn_on(CARD), devices.turn_on(CARD):
        assert devices._streams(CARD).empty()
        raise RuntimeError
    assert current[1] is not current[3]
    assert devices._streams(CARD).qsize() == 2


@pytest.mark.parametrize(
    ("built_for", "cause"), [(None, "built without CUDA"), ("13.0", "Update NVIDIA's driver")]
)
def test_a_card_that_torch_cannot_use_is_named(monkeypatch, caplog, built_for, cause):
    monkeypatch.setattr(subprocess, "run", lambda *given, **options: SimpleNamespace(stdout="NVIDIA L4\n"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match=cause):
        devices.choose_devices("cuda")
    devices.choose_devices("cpu")
    assert not caplog.text
    devices.choose_devices(None)
    assert "NVIDIA L4" in caplog.text
    assert cause in caplog.text
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.unusable_card() == ""


@needs_a_card
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 0.02)])
def test_a_card_gives_the_cpus_rows_with_its_layers_folded(name, precision, tolerance):
    with devices.extraction_settings():
        on_card = Network(backbone(name), precision, CARD)
        assert distance(on_card(PIXELS), plain_rows(name)) < tolerance
    assert isinstance(on_card.module, torch.fx.GraphModule)


@needs_a_card
def test_a_card_fills_the_view_that_the_cpu_fills(tmp_path):
    draw(tmp_path / "cells", 300)
    for device in ("cpu", "cuda"):
        extract(tmp_path / "cells", store=tmp_path / device, backbones=MODELS[0], device=device, track=False)
    here, there = (FeatureStore(tmp_path / device).load("cells") for device in ("cpu", "cuda"))
    assert here.identities == there.identities
    assert distance(*(next(iter(loaded.views.values())) for loaded in (there, here))) < 1e-4
