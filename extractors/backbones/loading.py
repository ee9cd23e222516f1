"""From a backbone's name to a plain torch model without its classifier."""

from collections.abc import Sequence
from pathlib import Path

import timm
import torch
import torchvision
from timm.models import get_pretrained_cfg, split_model_name_tag

from ...core.errors import InputError, unknown_name
from .blueprints import blueprint_of
from .model import Model
from .named import named_encoders
from .spec import TEXTURE, TORCHVISION, WEIGHT_NAMES, BackboneSpec
from .timm_models import timm_model
from .torchvision_models import published_weights, torchvision_model
from .weights import MissingWeightsError, hub_file, url_file


def backbone_names() -> list[str]:
    others = torchvision.models.list_models(module=torchvision.models)
    return [*named_encoders(), *timm.list_models(), *(TORCHVISION + name for name in others), TEXTURE]


def check_name(spec: BackboneSpec) -> None:
    name = spec.model
    if not name or spec.repository or name in backbone_names():
        return
    tagged = timm.list_pretrained(f"{split_model_name_tag(name)[0]}.*")
    if name in tagged:
        return
    if TORCHVISION + name in backbone_names():
        raise InputError(f'There is no backbone "{name}" in timm. Did you mean {TORCHVISION}{name}?')
    if Path(name).is_dir():
        raise InputError(f'There is no backbone "{name}". For the folder of that name, write ./{name}.')
    if "/" in name:
        raise InputError(
            f"There is no folder {name}. For a model on the Hugging Face hub, write hf-hub:{name}."
        )
    raise unknown_name("backbone", name, tagged or backbone_names())


def weights_file(spec: BackboneSpec) -> str | None:
    """The file with a backbone's weights, downloaded if need be. None where they are to be random."""
    if spec.file and not Path(spec.file).is_file():
        makes = "" if spec.model else "; `fusebank pretrain DATA --out FILE` makes a SimCLR encoder"
        raise MissingWeightsError(f"{spec.model or spec.name} (there is no file {spec.file}{makes})")
    if spec.weights:
        return spec.file
    if encoder := named_encoders().get(spec.model):
        if encoder.repository:
            return hub_file(spec.model, encoder.repository)
        return url_file(spec.model, encoder.url + encoder.file)
    if spec.repository:
        # A model that cannot be built is refused before its weights are downloaded.
        blueprint_of(spec)
        return hub_file(spec.model, spec.repository)
    if spec.model.startswith(TORCHVISION):
        return url_file(spec.model, published_weights(spec).url)
    config = get_pretrained_cfg(spec.model)
    if config and config.hf_hub_id:
        named = config.hf_hub_filename
        safe = (named or "").replace("pytorch_model.bin", "model.safetensors")
        return hub_file(spec.model, config.hf_hub_id, (safe, named) if named else WEIGHT_NAMES)
    if config and isinstance(config.url, str) and config.url:
        return url_file(spec.model, config.url)
    raise MissingWeightsError(f"{spec.model} (timm has published none)")


def require_weights(specs: Sequence[BackboneSpec]) -> None:
    """Check every name, then fetch every backbone's weights, and name all those that cannot be had."""
    for spec in specs:
        check_name(spec)
    missing: list[str] = []
    for spec in specs:
        try:
            weights_file(spec)
        except MissingWeightsError as error:
            missing += error.args
    if missing:
        raise MissingWeightsError(*dict.fromkeys(missing))


def build_model(spec: BackboneSpec) -> Model:
    check_name(spec)
    file = weights_file(spec)
    build = torchvision_model if spec.model.startswith(TORCHVISION) else timm_model
    # Random weights must be the same ones every time, and the user's generator is not ours to move.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        try:
            model = build(spec, file)
        except InputError:
            raise
        except Exception as error:  # Constructors reject arguments and files in every possible way.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise InputError(
                f"The backbone {spec.name} cannot be built: {reason}. Check its options and weights."
            ) from error
    model.module.eval().requires_grad_(False)
    return model
