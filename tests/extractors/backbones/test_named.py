"""The named encoders. Their weights are gated or large, so the architectures stand in for them."""

import re

import pytest
import timm
import torch
from timm.layers import SwiGLUPacked

from fusebank.cli.catalogue import show
from fusebank.extractors.backbones.blueprints import blueprint_of
from fusebank.extractors.backbones.loading import build_model
from fusebank.extractors.backbones.named import named_encoders
from fusebank.extractors.specs import BackboneSpec
from tests.extractors.backbones.reference import assert_close, batch_of, scrambled, view_of
from tests.samples import ROOT

# The authors' figures: blocks, width, heads, positions, patch, the first dense layer, LayerScale, registers.
TRANSFORMERS = {
    "uni": (24, 1024, 16, 197, 16, 4096, True, 0),
    "uni2-h": (24, 1536, 24, 256, 14, 8192, True, 8),
    "virchow": (32, 1280, 16, 257, 14, 6832, True, 0),
    "virchow2": (32, 1280, 16, 261, 14, 6832, True, 4),
    "h-optimus-0": (40, 1536, 24, 256, 14, 8192, True, 4),
    "prov-gigapath": (40, 1536, 24, 197, 16, 8192, True, 0),
    "phikon": (12, 768, 12, 197, 16, 3072, False, 0),
    "phikon-v2": (24, 1024, 16, 197, 16, 4096, True, 0),
    "hibou-b": (12, 768, 12, 256, 14, 4096, True, 4),
    "midnight": (40, 1536, 24, 257, 14, 8192, True, 0),
    "lunit-vits16": (12, 384, 6, 197, 16, 1536, False, 0),
    "lunit-vits8": (12, 384, 6, 785, 8, 1536, False, 0),
    "kaiko-vits16": (12, 384, 6, 197, 16, 1536, False, 0),
    "kaiko-vits8": (12, 384, 6, 785, 8, 1536, False, 0),
    "kaiko-vitb16": (12, 768, 12, 197, 16, 3072, False, 0),
    "kaiko-vitb8": (12, 768, 12, 785, 8, 3072, False, 0),
    "kaiko-vitl14": (24, 1024, 16, 256, 14, 4096, True, 4),
    "dinobloom-s": (12, 384, 6, 257, 14, 1536, True, 0),
    "dinobloom-b": (12, 768, 12, 257, 14, 3072, True, 0),
    "dinobloom-l": (24, 1024, 16, 257, 14, 4096, True, 0),
    "dinobloom-g": (40, 1536, 24, 257, 14, 8192, True, 0),
}


@pytest.mark.parametrize("name", named_encoders())
def test_each_architecture_has_its_authors_tensors(name):
    with torch.device("meta"):
        loaded = build_model(BackboneSpec(name, "random"))
    model, state = loaded.module, loaded.module.state_dict()
    assert loaded.size == (224, 224)
    assert round(sum(p.numel() for p in model.parameters()) / 1e6) == named_encoders()[name].millions
    if name not in TRANSFORMERS:
        assert state["layer4.2.conv3.weight"].shape == (2048, 512, 1, 1)
        return
    depth, width, heads, positions, patch, hidden, scaled, registers = TRANSFORMERS[name]
    assert (len(model.blocks), model.blocks[0].attn.num_heads) == (depth, heads)
    assert state["pos_embed"].shape == (1, positions, width)
    assert state["patch_embed.proj.weight"].shape == (width, 3, patch, patch)
    assert state["blocks.0.mlp.fc1.weight"].shape == (hidden, width)
    assert ("blocks.0.ls1.gamma" in state, model.num_prefix_tokens - 1) == (scaled, registers)


def test_virchow2_from_a_folder_ends_with_the_embedding_of_its_card(tmp_path):
    card = {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU, "global_pool": "", "num_classes": 0}
    config = {"init_values": 1e-5, "reg_tokens": 4, "mlp_ratio": 5.3375, "depth": 1, "embed_dim": 160}
    true = scrambled(timm.create_model("vit_huge_patch14_224", **card, **config))
    torch.save(true.state_dict(), tmp_path / "pytorch_model.bin")
    tokens = true(batch_of(224))
    blocks = view_of(f"virchow2(weights='{tmp_path}', depth=1, embed_dim=160)")[1]
    assert_close(blocks[-1], torch.cat([tokens[:, 0], tokens[:, 5:].mean(1)], 1))


def test_a_teacher_checkpoint_from_metas_code_loads(tmp_path):
    """Hibou's own file has Meta's names. There, the class token has a position and registers have none."""
    glu = {"mlp_ratio": 5.33334, "mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU}
    true = scrambled(timm.create_model("vit_base_patch14_reg4_dinov2", img_size=224, depth=1, **glu))
    state, shift = true.state_dict(), torch.randn(1, 1, 768)
    state |= {"pos_embed": torch.cat([shift, state["pos_embed"]], 1), "cls_token": state["cls_token"] - shift}
    state |= {"register_tokens": state.pop("reg_token"), "mask_token": torch.zeros(1, 768)}
    names = {
        name: name.replace("fc1", "w12").replace("fc2", "w3").replace("blocks.", "blocks.0.")
        for name in state
    }
    torch.save({"teacher": {f"backbone.{names[n]}": t for n, t in state.items()}}, tmp_path / "hibou.pth")
    expected = true(batch_of(224, [0.7068, 0.5755, 0.7220], [0.1950, 0.2316, 0.1816]))
    assert_close(view_of(f"hibou-b(weights='{tmp_path}/hibou.pth', depth=1)")[1][-1], expected)


def test_the_hub_id_of_a_named_encoder_gets_its_options():
    assert blueprint_of(BackboneSpec("hf-hub:mahmoodlab/uni")) == blueprint_of(BackboneSpec("uni"))


def test_the_list_and_the_manual_give_each_encoders_size_licence_and_access():
    lines, manual = "\n".join(show("backbones").lines), (ROOT / "docs/encoders.md").read_text("utf-8")
    assert re.search(r"^uni +303 M +224 px +CC BY-NC-ND 4\.0 +gated", lines, re.MULTILINE)
    assert "\nconvnext_tiny\n" in lines
    assert [name for name in named_encoders() if f"`{name}`" not in manual] == []
