"""The fusions by name. A new one is one file and one line here."""

from collections.abc import Sequence
from typing import Any

from ..core.foreign.naming import is_foreign, is_object
from ..core.registry import import_entry, resolve, split_chain

FUSIONS = {
    "concat": "concat:Concat",
    "cca": "cca:CCA",
    "dca": "dca:DCA",
    "lasso": "lasso:LassoSelection",
    "ica": "ica:ICA",
    "pca": "pca:PCA",
    "ga": "ga:GeneticSelection",
    "stack": "stack:Stack",
    "nfe-autoint": "nfe_autoint:NFEAutoInt",
}
DEFAULT_FUSIONS = ("concat", "cca", "dca", "lasso", "ica", "pca", "ga", "stack")
PACKAGE = __name__.rpartition(".")[0]


def make_fusion(text: str, *, widths: Sequence[int | Sequence[int]] | None = None, seed: int = 0) -> Any:
    """The unfitted fusion for `cca`, `cca(n_components=6)`, `module:Class` or a chain such as `stack+cca`."""
    steps = []
    for step in [text] if is_object(text) else split_chain(text):
        own_widths = None if steps else widths
        if is_foreign(step):
            steps.append(import_entry("foreign:foreign_fusion", PACKAGE)(step, own_widths, seed))
        else:
            fusion, options = resolve("fusion", step, FUSIONS, PACKAGE)
            steps.append(fusion(**{"random_state": seed, **options, "widths": own_widths}))
    return steps[0] if len(steps) == 1 else import_entry("chain:Chain", PACKAGE)(steps)
