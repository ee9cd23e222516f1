"""A view's identity: all that decides its numbers. Once known, it is found again without loading a model."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.digests import cache_root, digest, digest_of
from ..core.errors import InputError
from ..core.files import write_whole
from ..store.format.dataset import FACTS
from ..store.format.identity import ViewIdentity
from .backbones.spec import RANDOM, TEXTURE, BackboneSpec, MisfitError, file_id
from .filters import make_filter
from .images.decode import DECODE_RULES
from .sketch import SKETCH_BYTES, SKETCH_RULES
from .specs import ViewSpec
from .texture import TEXTURE_BLOCKS

if TYPE_CHECKING:
    from .backbones.backbone import Backbone
    from .backbones.network import Network

VIEW_RULES = 1
"""Raise it whenever the same spec and weights would give other numbers, here or in a filter."""
CORRECTED_FAMILIES = ("cait", "convit", "xcit")
TEXTURE_SIDE = 224
FACT_COLUMNS = (*FACTS, "deep", "dark")


@dataclass(frozen=True)
class Plan:
    """One view to fill. The helper views, of the kinds `facts` and `sketch`, have no spec."""

    identity: ViewIdentity
    spec: ViewSpec | None = None

    @cached_property
    def hash(self) -> str:
        return self.identity.hash

    @property
    def kind(self) -> str:
        return self.identity.kind


def facts_plan(bit_depth: int | None) -> Plan:
    columns = {"columns": list(FACT_COLUMNS), "blocks": [len(FACT_COLUMNS)]}
    return Plan(ViewIdentity.of({"kind": "facts", "decode": DECODE_RULES, "bit_depth": bit_depth} | columns))


def sketch_plan(bit_depth: int | None) -> Plan:
    layout = {"rules": SKETCH_RULES, "dtype": "uint8", "blocks": [SKETCH_BYTES]}
    return Plan(ViewIdentity.of({"kind": "sketch", "decode": DECODE_RULES, "bit_depth": bit_depth} | layout))


class Models:
    """The backbones of one run, each loaded once and only when it is needed."""

    def __init__(self) -> None:
        self._loaded: dict[str, Backbone] = {}
        self._networks: dict[tuple[str, str, Any], Network] = {}
        self._lock = threading.Lock()

    def plans(self, specs: Sequence[ViewSpec]) -> list[list[Plan]]:
        """For each spec, its view and then its augmented copies. Names and weights are all checked first."""
        filters = [[make_filter(text).identity for text in spec.filters] for spec in specs]
        known = {repr(spec.backbone): _recall_identity(spec.backbone) for spec in specs}
        if new := [spec.backbone for spec in specs if not known[repr(spec.backbone)]]:
            from .backbones.loading import require_weights

            require_weights(new)
        plans = []
        for spec, filtering in zip(specs, filters, strict=True):
            identity = (known[repr(spec.backbone)] or self._backbone(spec.backbone).identity).with_fields(
                rules=VIEW_RULES,
                decode=DECODE_RULES,
                bit_depth=spec.bit_depth,
                resize=spec.resize,
                filters=filtering,
                orientations=spec.orientations,
                precision="fp32" if spec.backbone.model == TEXTURE else spec.precision,
            )
            if spec.orientations > 1 and (spec.backbone.pool == "tokens" or len(set(identity.size)) > 1):
                raise InputError(f"--orientations needs a square input and no tokens, unlike {spec.name}.")
            copies = range(spec.augment + 1)
            plans.append([Plan(identity.with_fields(augmented=number), spec) for number in copies])
        return plans

    def saved_plan(self, view: dict[str, Any]) -> Plan:
        """The plan for one of `SavedModel.views`, provided that it gives the numbers of its training."""
        spec = ViewSpec.restored(view["spec"])
        try:
            plan = self.plans([spec])[0][0]
        except MisfitError as error:
            raise InputError(
                f"The model was trained on wrong features of {spec.name}, so extract and compare again. "
                f"{error}"
            ) from None
        if plan.hash != view["hash"]:
            raise InputError(
                f"{spec.name} here is not the view that the model was trained on: its weights have changed, "
                "or fusebank has since corrected its way of computing it. Get the same weights, or extract "
                "and compare again."
            )
        return plan

    def check_saved(self, views: dict[str, dict[str, Any]]) -> None:
        """Stop a model that was trained on wrong features, even if the store holds every row that it needs.

        timm's own models were always right, but for three families, so the others need no weights here.
        """
        for view in views.values():
            spec = ViewSpec.restored(view["spec"]).backbone
            if spec.file and not Path(spec.file).is_file():
                continue
            if spec.file or spec.arguments or ":" in spec.model or spec.model.startswith(CORRECTED_FAMILIES):
                self.saved_plan(view)

    def network(self, plan: Plan, device: Any) -> "Network":
        from .backbones.network import Network

        assert plan.spec
        backbone, precision = plan.spec.backbone, plan.spec.precision
        key = digest_of([repr(backbone), plan.identity.weights]), precision, device
        with self._lock:
            if key not in self._networks:
                loaded = self._backbone(backbone)
                del self._loaded[repr(backbone)]
                if plan.identity.with_fields(**loaded.identity.record) != plan.identity:
                    raise InputError(
                        f"{backbone.name} as loaded here differs from the view being filled: its weights or "
                        "timm have changed, or differ between machines. Make them alike, and run again."
                    )
                self._networks[key] = Network(loaded, precision, device)
            return self._networks[key]

    def _backbone(self, spec: BackboneSpec) -> "Backbone":
        from .backbones.backbone import Backbone

        if repr(spec) not in self._loaded:
            loaded = self._loaded[repr(spec)] = Backbone(spec)
            note = {"identity": loaded.identity.record, "file": loaded.model.file}
            write_whole(_note(spec), json.dumps(note).encode())
        return self._loaded[repr(spec)]


@cache
def _loading_code() -> list[str]:
    """What turns a spec into a network. After an upgrade, each backbone is loaded and checked again."""
    ours = sorted(path for path in Path(__file__).with_name("backbones").glob("*.*") if path.is_file())
    return [digest(b"".join(map(Path.read_bytes, ours))), *map(version, ("timm", "torch", "torchvision"))]


def _note(spec: BackboneSpec) -> Path:
    configs = sorted(Path(spec.file).parent.glob("*config.json")) if spec.file else []
    key = digest_of([asdict(spec), _loading_code(), [digest(path.read_bytes()) for path in configs]])
    return cache_root() / "backbones" / f"{key}.json"


def _recall_identity(spec: BackboneSpec) -> ViewIdentity | None:
    if spec.model == TEXTURE:
        return ViewIdentity(kind=TEXTURE, size=[spec.size or TEXTURE_SIDE] * 2, blocks=list(TEXTURE_BLOCKS))
    with suppress(OSError, ValueError):
        note = json.loads(_note(spec).read_bytes())
        identity = ViewIdentity.of(note["identity"])
        if spec.weights == RANDOM or file_id(spec.file or note["file"]) == identity.weights:
            return identity
    return None
