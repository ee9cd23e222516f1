from argparse import Namespace
from pathlib import Path

import pytest
import timm
import torch
from timm.layers import SwiGLUPacked

from fusebank.core.errors import InputError
from tests.extractors.backbones.reference import assert_close, batch_of, scrambled, view_of

TINY = {"img_size": 32, "depth": 2, "num_classes": 0}
HALF = [0.5] * 3, [0.5] * 3


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tiny(**options):
    return scrambled(timm.create_model("vit_tiny_patch16_224", **TINY | options))


def load(checkpoint, options=""):
    torch.save(checkpoint, "lab.pth")
    return view_of(f'vit_tiny_patch16_224(weights="lab.pth", size=32, depth=2{options})')


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


def test_tensors_without_a_place_are_refused_by_name_until_the_option_gives_them_one():
    true = tiny(init_values=0.1)
    with pytest.raises(InputError, match=r"no place for its tensors blocks\.0\.ls1\.gamma.*init_values"):
        load(true.state_dict())
    assert_close(load(true.state_dict(), ", init_values=1e-5")[1][-1], true(batch_of(32, *HALF)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 3}, r"no place for its tensors blocks\.2"),
        ({"depth": 1}, r"it lacks blocks\.1"),
        ({"reg_tokens": 4}, "no place for its tensors reg_token"),
        ({"patch_size": 8}, r"patch_embed\.proj\.weight has the shape \[192, 3, 8, 8\]"),
        ({"mlp_ratio": 2}, r"blocks\.0\.mlp\.fc1\.weight has the shape"),
    ],
)
def test_weights_of_another_architecture_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        load(tiny(**options).state_dict())


EXTRA = torch.zeros(3)
WRAPPINGS = {
    "classifier": lambda state, other: state | {"head.weight": EXTRA, "mask_token": EXTRA},
    "lightning": lambda state, other: {
        "state_dict": under("model.", state) | {"loss.weight": EXTRA, "class_weights": EXTRA},
        "epoch": 3,
    },
    "compiled": lambda state, other: {"model_state_dict": under("module._orig_mod.", state)},
    "dino": lambda state, other: {
        "student": under("module.backbone.", other),
        "teacher": under("backbone.", state) | {"dino_head.mlp.0.weight": EXTRA, "ibot_head.last": EXTRA},
        "args": Namespace(lr=1),
    },
    "moco": lambda state, other: {
        "state_dict": under("module.encoder_k.", other)
        | under("module.encoder_q.", state | {"fc.0.weight": EXTRA})
        | {"module.queue": EXTRA}
    },
    "own key": lambda state, other: {"net": state, "optimizer": {"state": {0: {"step": EXTRA}}}},
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_what_training_leaves_around_a_network_is_unwrapped(wrap):
    true = tiny()
    assert_close(load(wrap(true.state_dict(), tiny().state_dict()))[1][-1], true(batch_of(32, *HALF)))


def test_two_networks_or_layers_beside_one_are_refused():
    state = tiny().state_dict()
    with pytest.raises(InputError, match=r"several networks, under left\., right\."):
        load(under("left.", state) | under("right.", state))
    with pytest.raises(InputError, match=r"no place for its tensors stain\.weight"):
        load(under("backbone.", state) | {"stain.weight": EXTRA})


def test_a_damaged_file_and_a_pickled_model_are_explained():
    with pytest.raises(InputError, match=r"Python objects.*state_dict"):
        load(tiny())
    with (
        pytest.warns(Warning, match="TorchScript|torch.jit"),
        pytest.raises(InputError, match="TorchScript program"),
    ):
        torch.jit.script(torch.nn.Linear(2, 2)).save("script.pt")
        view_of('resnet18(weights="script.pt")')
    for damaged in (Path("lab.pth").read_bytes()[:5000], b"version https://git-lfs.github.com/spec/v1", b""):
        Path("cut.pth").write_bytes(damaged)
        with pytest.raises(InputError, match="not a whole file"):
            view_of('resnet18(weights="cut.pth")')


def test_layers_and_statistics_can_be_named():
    true = tiny(mlp_layer=SwiGLUPacked, act_layer=torch.nn.SiLU)
    options = ', mlp_layer="SwiGLUPacked", act_layer="silu", mean=[0.7, 0.6, 0], std=[0.2, 0.3, 1]'
    backbone, blocks = load(true.state_dict(), options)
    assert backbone.identity.mean == [0.7, 0.6, 0]
    assert_close(blocks[-1], true(batch_of(32, [0.7, 0.6, 0], [0.2, 0.3, 1])))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resnet18(pretrained_cfg_overlay={mean=[0, 0, 0]})", r"no effect.*mean=\["),
        ("resnet18(drop_rate=0.5)", "no effect.*training"),
        ("resnet18(zero_init_last=false)", "no effect.*training starts from"),
        ("resnet18(num_classes=7)", "no effect.*classifier"),
        ('resnet18(checkpoint_path="a.pth")', "no effect.*weights="),
        ('resnet18(weights="random", windows=3)', "cannot be built.*windows"),
        ('torchvision:mobilenet_v3_small(weights="random", wide=2)', "wide has no effect"),
        ("resnet18(layers=[1, 1, 1, 1])", r"no place for its tensors layer1\.1"),
        ("resnet18(mean=[124, 116, 104])", "Divide figures"),
        ("resnet18(std=[0, 1, 1])", "cannot take std"),
        ("resnet18(size=64, img_size=32)", "only size"),
        ("texture(mean=[0, 0, 0])", "only option of texture"),
    ],
)
def test_an_option_that_would_do_nothing_or_harm_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        view_of(text)
