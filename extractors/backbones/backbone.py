"""A loaded model with its pooling, and the identity that the two give a view."""

import torch
from torch import Tensor

from ...core.errors import InputError
from ...store.format.identity import ViewIdentity
from .loading import build_model
from .spec import BackboneSpec
from .stages import Pooled


class Backbone:
    """A loaded model, and all about it that decides a view's numbers."""

    def __init__(self, spec: BackboneSpec) -> None:
        self.spec, self.model = spec, build_model(spec)
        self.weights_id = self.model.weights_id
        model = self.model
        model.module.to(memory_format=torch.channels_last)
        try:
            with torch.no_grad():
                self.pooled = Pooled(
                    model.module, spec.pool, self.probe(1), model.embedding, model.further_stages
                ).eval()
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"{spec.name} cannot take pictures of {self.model.size} pixels: {error}"
            ) from None

    def probe(self, count: int) -> Tensor:
        noise = torch.randn(count, *self.model.size, 3, generator=torch.Generator().manual_seed(0))
        return noise.permute(0, 3, 1, 2)

    @property
    def identity(self) -> ViewIdentity:
        """The part of a view's identity that the network and its pooling decide."""
        model, pooled = self.model, self.pooled
        identity = ViewIdentity(
            kind="backbone",
            architecture=model.architecture,
            arguments=model.arguments,
            weights=self.weights_id,
            size=list(model.size),
            mean=model.mean,
            std=model.std,
            pool=self.spec.pool,
            stages=pooled.stages,
            blocks=pooled.blocks,
        )
        rare = {
            "pretrained_on": model.pretrained_on,
            "embedding": model.embedding,
            "summaries": pooled.summaries,
            "patches_only": pooled.patches_only,
        }
        return identity.with_fields(**{name: value for name, value in rare.items() if value})
