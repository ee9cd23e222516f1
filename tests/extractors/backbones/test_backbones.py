from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from fusebank.core.errors import InputError
from fusebank.extractors.backbones.backbone import Backbone
from fusebank.extractors.backbones.devices import choose_devices, extraction_settings
from fusebank.extractors.backbones.loading import build_model
from fusebank.extractors.backbones.network import Network
from fusebank.extractors.plans import Models
from fusebank.extractors.specs import BackboneSpec, ViewSpec
from fusebank.flows import extract
from fusebank.store import FeatureStore
from tests.samples import picture

CPU = torch.device("cpu")


def relative_error(found, expected):
    return np.abs(found - expected).max() / np.abs(expected).max()


def normalised(pixels, mean, std):
    return ((torch.tensor(pixels) / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)


def view_hash(text, **options):
    return Models().plans([ViewSpec(BackboneSpec.parse(text), **options)])[0][0].hash


def test_a_view_holds_every_stage_and_ends_with_plain_timms_output(tmp_path):
    (tmp_path / "data").mkdir()
    pictures = [
        picture(number, 300).resize(size) for number, size in enumerate([(300, 200), (40, 40), (224, 224)])
    ]
    for number, image in enumerate(pictures):
        image.save(tmp_path / f"data/{number}.png")
    extract(tmp_path / "data", store=tmp_path / "store", backbones="resnet18", track=False)
    features = FeatureStore(tmp_path / "store").load("data", ["resnet18", "resnet18:last"])

    model = timm.create_model("resnet18", pretrained=True, num_classes=0).eval()
    pixels = np.stack([image.resize((224, 224), Image.Resampling.BICUBIC) for image in pictures])
    batch = normalised(pixels, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    with torch.no_grad():
        stages = [stage.mean((2, 3)).numpy() for stage in model.forward_intermediates(batch)[1]]
        assert relative_error(features.views["resnet18:last"], model(batch).numpy()) < 1e-4
    assert features.blocks["resnet18"][-5:] == (64, 64, 128, 256, 512)
    for found, expected in zip(
        np.split(features.views["resnet18"][:, -1024:], [64, 128, 256, 512], 1), stages, strict=True
    ):
        assert relative_error(found, expected) < 1e-4


@pytest.mark.parametrize(
    ("name", "options", "blocks"),
    [
        ("mobilenetv2_100", "size=64", [16, 24, 32, 96, 320, 1280]),
        ("coatnet_nano_rw_224", "size=64", [64, 64, 128, 256, 512, 512]),
        ("vit_tiny_patch16_224", "size=32", [192] * 5),
        ("swin_tiny_patch4_window7_224", "size=96, depths=[1, 1, 1, 1]", [96, 192, 384, 768, 768]),
        ("twins_svt_small", "size=64", [64, 128, 256, 512, 512]),
        ("maxxvitv2_nano_rw_256", "size=64", [96, 96, 192, 384, 768, 768]),
        ("torchvision:shufflenet_v2_x0_5", "size=64", [24, 48, 96, 1024]),
    ],
)
def test_architectures_of_every_kind_give_their_stages_and_their_own_output(name, options, blocks):
    spec = BackboneSpec.parse(f'{name}(weights="random", {options})')
    backbone, plain = Backbone(spec), build_model(spec)
    pixels = np.stack([picture(number, spec.size) for number in range(3)])
    with ThreadPoolExecutor() as other_thread:
        rows = other_thread.submit(Network(backbone, "fp32", CPU), pixels).result()
    assert backbone.identity.without_summaries().blocks == blocks
    assert rows.shape == (3, sum(backbone.identity.blocks))
    with torch.no_grad():
        expected = plain.module(normalised(pixels, plain.mean, plain.std)).numpy()
    assert relative_error(rows[:, -blocks[-1] :], expected) < 1e-4


def test_tokens_keep_the_grid_and_the_map_pool_averages_it():
    pixels = np.stack([picture(0, 64)])
    tokens, averaged = (
        Backbone(BackboneSpec.parse(f'resnet18(size=64, pool="{pool}")')) for pool in ("tokens", "map")
    )
    assert tokens.identity.blocks == [512] * 4
    grid = Network(tokens, "fp32", CPU)(pixels).reshape(4, 512)
    assert relative_error(grid.mean(0), Network(averaged, "fp32", CPU)(pixels)[0, -512:]) < 1e-5
    assert grid.std(0).max() > 0.1


def test_bf16_is_near_fp32_and_another_view():
    pixels = np.stack([picture(0, 64)])
    exact, rough = (
        Network(Backbone(BackboneSpec.parse("resnet18(size=64)")), p, CPU)(pixels) for p in ("fp32", "bf16")
    )
    assert rough.dtype == np.float32
    assert 1e-4 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 0.15
    assert view_hash("resnet18") != view_hash("resnet18", precision="bf16")


def test_a_view_is_known_by_its_weights_not_by_their_name(tmp_path):
    published = build_model(BackboneSpec("resnet18"))
    assert (
        view_hash("resnet18")
        == view_hash("resnet18.a1_in1k")
        == view_hash(f"resnet18(weights='{published.file}')")
    )
    state = published.module.state_dict()
    save_file(state, file := tmp_path / "own.safetensors")
    first = view_hash(f"resnet18(weights='{file}')")
    state["conv1.weight"] += 1
    save_file(state, file)
    assert view_hash(f"resnet18(weights='{file}')") != first


def test_a_hub_id_gives_the_same_view_as_the_timm_name():
    assert view_hash("hf-hub:timm/resnet18.a1_in1k") == view_hash("resnet18")


def test_weights_that_leave_layers_random_are_refused():
    file = build_model(BackboneSpec("resnet18")).file
    with pytest.raises(InputError, match=r"does not fit resnet34: it lacks layer1\.2"):
        build_model(BackboneSpec("resnet34", file))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resnet81", "Did you mean resnet18"),
        ("alexnet", "torchvision:alexnet"),
        ("resnet18.a9_in1k", r"Did you mean resnet18\.a"),
        ("resnet18(colour=3)", "cannot be built.*colour"),
        ('resnet18(pool="token")', "Did you mean tokens"),
        ("facebook/dinov2-small", "write hf-hub:facebook/dinov2-small"),
        ("virchow-2", "Did you mean virchow2"),
        ("missing.safetensors", "there is no file.*fusebank pretrain"),
    ],
)
def test_a_mistyped_backbone_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        view_hash(text)


def test_running_out_of_memory_halves_the_batch():
    network = Network(Backbone(BackboneSpec.parse("resnet18(size=32)")), "fp32", CPU)
    pixels, module = np.stack([picture(number, 32) for number in range(9)]), network.module
    expected = network(pixels)

    def small_card(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return module(batch)

    network.module = small_card
    assert relative_error(network(pixels), expected) < 1e-5
    assert network.batch == 2


def test_the_best_device_is_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_devices(None) == [torch.device("mps")]
    with pytest.raises(InputError, match="mps, cpu"):
        choose_devices("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert list(map(str, choose_devices(None))) == ["cuda:0", "cuda:1"]
    assert choose_devices("cpu") == [CPU]


def test_tf32_is_off_during_extraction_only():
    before = torch.backends.cudnn.conv.fp32_precision
    with extraction_settings():
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == before


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_a_gpu_fills_the_same_view_as_the_cpu():
    pixels, spec = np.stack([picture(number, 224) for number in range(5)]), BackboneSpec("resnet18", "random")
    with extraction_settings():
        on_gpu = Network(Backbone(spec), "fp32", torch.device("cuda:0"))(pixels)
    assert relative_error(on_gpu, Network(Backbone(spec), "fp32", CPU)(pixels)) < 1e-4
