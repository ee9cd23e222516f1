"""A view's identity: everything that decides its numbers. Its hash is the view's name in the store."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from ...core.digests import digest_of

IMPORTED = "imported"


class ViewIdentity(BaseModel):
    """The contents of a `view.json`.

    Only the fields that were given are stored and hashed, so a new field leaves older views' hashes alone.
    """

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    kind: str = ""
    """`backbone`, `texture`, `imported`, or one of the helper views `facts` and `sketch`."""
    blocks: list[int]
    """The widths of the view's blocks, in the order of its columns."""
    columns: list[str] = []
    """The name of each column, in a view of facts or of clinical columns."""

    # The network.
    architecture: str = ""
    arguments: dict[str, Any] = {}
    weights: str = ""
    """The hash of the weights file, or `random-` and the hash of the tensors."""
    pretrained_on: list[str] = []
    """The first characters of the id of each image that `fusebank pretrain` showed to the network."""
    size: list[int] = []
    """The input's height and width."""
    mean: list[int | float] = []
    std: list[int | float] = []

    # What is kept of the network's output.
    pool: str = ""
    stages: list[str] = []
    """The modules whose means come before the last block."""
    patches_only: list[str] = []
    """Those of a transformer's stages that have no class token to leave out of their mean."""
    summaries: list[str] = []
    """With `pool="rich"`: what each of the leading blocks holds, such as `spread of layer1`."""
    embedding: str = ""
    """How the last block is made from a transformer's tokens, where that is not the model's own output."""

    # The pixels that go in.
    decode: int = 0
    bit_depth: int | None = None
    resize: str = ""
    filters: list[dict[str, Any]] = []
    orientations: int = 1
    augmented: int = 0
    """The number of an augmented copy, or 0 for the picture itself."""

    rules: int = 0
    precision: str = ""

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        return cls.model_validate(record)

    @property
    def record(self) -> dict[str, Any]:
        """As the store keeps it."""
        return self.model_dump(exclude_unset=True)

    @property
    def hash(self) -> str:
        return digest_of(self.record)

    @property
    def imported(self) -> bool:
        return self.kind == IMPORTED

    @property
    def random_weights(self) -> bool:
        return self.weights.startswith("random")

    def with_fields(self, **fields: Any) -> Self:
        return self.of(self.record | fields)

    def without_summaries(self) -> Self:
        """The view that this one ends with: a rich view's final columns are those of `pool="stages"`."""
        if self.pool != "rich":
            return self
        kept = {name: value for name, value in self.record.items() if name != "summaries"}
        return self.of(kept | {"pool": "stages", "blocks": self.blocks[len(self.summaries) :]})
