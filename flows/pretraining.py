"""SimCLR from a folder or a manifest to a weights file that serves as a backbone."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save

from ..core.errors import InputError, some
from ..core.files import write_whole
from ..core.progress import progress
from ..core.settings.jobs import PretrainSettings
from ..extractors.backbones.devices import choose_devices
from ..extractors.backbones.loading import TORCHVISION, build_model
from ..extractors.engine import Engine
from ..extractors.feed.preparing import Rows
from ..extractors.filling import compute, jobs_for, unreadable, with_failures, with_ids
from ..extractors.plans import Plan, facts_plan
from ..extractors.pretraining import pretrain_encoder
from ..extractors.scratch import ScratchRows
from ..extractors.slides.tiling import tile_slides
from ..extractors.specs import TEXTURE, BackboneSpec
from ..store.format.identity import ViewIdentity
from ..store.sources.read import list_source

MARGIN = 1.25
"""Pictures are kept a little larger than the crops that are taken from them."""


@dataclass
class Pretraining:
    out: Path
    images: int
    losses: list[float]
    notes: list[str]


def pretrain_weights(settings: PretrainSettings) -> Pretraining:
    if settings.out.suffix != ".safetensors":
        raise InputError(f"--out {settings.out} must end in .safetensors.")
    spec = BackboneSpec.parse(settings.encoder)
    if spec.model == TEXTURE or spec.model.startswith(TORCHVISION):
        raise InputError("--encoder must be a timm model.")
    listing = list_source(settings)
    tile_slides(listing, settings)
    rows, device = with_ids(listing.rows), choose_devices(settings.device)[0]
    model = build_model(replace(spec, size=settings.size))
    side = round(settings.size * MARGIN)
    with ScratchRows(len(rows), (side, side, 3)) as images:
        seen, problems = _decode_into(images, rows, settings)
        options = settings.model_dump(include={"size", "epochs", "batch_size", "seed"})
        with progress("Pretraining", settings.epochs) as advance, torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)  # An encoder's dropout draws from torch's own generator.
            encoder = model.module.requires_grad_(True)
            curves = pretrain_encoder(
                encoder,
                images.array(),
                mean=model.mean,
                std=model.std,
                device=device,
                advance=advance,
                **options,
            )
    about = {
        "architecture": model.architecture,
        "arguments": model.arguments,
        "config": {"input_size": [3, settings.size, settings.size], "mean": model.mean, "std": model.std},
        # Enough of each id for a report to tell that the encoder has seen the images that it scores.
        "pretrained_on": sorted({*model.pretrained_on, *(id[:8] for id in seen)}),
    }
    write_whole(settings.out, save(encoder.state_dict(), {"fusebank": json.dumps(about)}))
    notes = [f"{len(problems):,} images could not be read: {some(problems)}."] if problems else []
    return Pretraining(settings.out, len(seen), curves["training"], notes)


def _decode_into(
    images: ScratchRows, rows: pd.DataFrame, settings: PretrainSettings
) -> tuple[list[str], list[str]]:
    """Add each readable row's pixels to `images`. Gives the ids that went in, and the failures."""
    size = list(images.shape[:2])
    pixels = ViewIdentity(kind="pixels", size=size, resize="stretch", blocks=[], bit_depth=settings.bit_depth)
    plans = [facts_plan(settings.bit_depth), Plan(pixels)]
    jobs, seen = jobs_for(rows, np.ones((len(rows), len(plans)), bool)), []

    def take(batch: list[tuple[int, Rows]]) -> None:
        for index, (ids, values) in batch:
            if plans[index].kind == "pixels":
                images.add(values)
                seen.extend(ids)

    with progress("Decoding", sum(len(job.rows) for job in jobs)) as advance:
        failed = compute(Engine(plans, threads=settings.workers), jobs, take, advance)
    return seen, unreadable(with_failures(rows, failed))
