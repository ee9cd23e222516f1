"""Each paper's recipe on the nearest public data, beside the default pipeline on the same five grouped folds.

Backbones whose weights could not be had where the figures were measured have stand-ins here.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fusebank.flows import pretrain, run

SLIDES = {"group_pattern": r"^(\d+)-"}
DATA: dict[str, tuple[str, dict[str, Any]]] = {
    "Herlev": ("herlev", SLIDES),
    "two-class Herlev": ("herlev", SLIDES | {"merge_labels": ["normal=normal_*", "abnormal=*"]}),
    "lung": ("lung.csv", {}),
}
SIMCLR = "simclr.safetensors"
RECIPES: dict[str, tuple[str, list[str]]] = {
    "texture-ga-canfis": ("two-class Herlev", []),
    "guided-coatnet-bitcn": ("lung", []),
    "adf-transformers-sae": ("Herlev", ["coatnet_nano_rw_224", SIMCLR, "vit_small_patch14_dinov2(size=224)"]),
    "ten-cnn-fusion": ("Herlev", ["resnet18", "resnet50", "mobilenetv2_100", "vgg16"]),
    "vgg-nfe-autoint": ("Herlev", []),
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds herlev and lung.csv")
    parser.add_argument("--recipe", action="append", choices=RECIPES)
    parser.add_argument(
        "--work", type=Path, default=Path("fusebank-results/recipes"), help="for results and weights"
    )
    arguments = parser.parse_args(argv)
    encoder = arguments.work / SIMCLR
    for recipe in arguments.recipe or RECIPES:
        title, backbones = RECIPES[recipe]
        source, options = arguments.data / DATA[title][0], DATA[title][1] | {"folds": 5, "track": False}
        if SIMCLR in backbones and not encoder.exists():
            pretrain(source, out=encoder, epochs=10, track=False)
        own = (
            {"backbones": [str(encoder) if name == SIMCLR else name for name in backbones]}
            if backbones
            else {}
        )
        results = {
            recipe: run(source, recipe=recipe, name=recipe, out=arguments.work / recipe, **options | own),
            "default": run(source, out=arguments.work / f"{recipe}-default", **options),
        }
        for name, (_, comparison) in results.items():
            assert comparison
            best, board = comparison.summary["best"], comparison.leaderboard
            print(
                f"{title}, {name}: {best['candidate']} corrected {best['corrected_balanced_accuracy']:.1%} "
                f"({best['corrected_ci_low']:.1%} to {best['corrected_ci_high']:.1%})",
                flush=True,
            )
            if name == recipe:
                columns = ["candidate", "balanced_accuracy", "accuracy", "one_vs_rest_accuracy"]
                print(board[columns].round(3).to_string(index=False), flush=True)
        folds = [
            (comparison.out / "folds.csv").read_bytes() for _, comparison in results.values() if comparison
        ]
        assert folds[0] == folds[1], "the two sides must have the same folds"


if __name__ == "__main__":
    main()
