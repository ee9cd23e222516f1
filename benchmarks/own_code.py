"""What each hand-written part of a comparison buys: the whole command with it, and with a library's.

    python -m benchmarks.own_code [PART ...] [--scale 0.1] [--rounds 3]

Each side runs from a copy of the package. In the library's copy, one line swaps that part for its
counterpart in `benchmarks.library_parts`. The rows are made up, with the spectrum of deep features.
"""

import argparse
import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.commands import Timing, fusebank, median_seconds, scratch
from benchmarks.compiling import compile_once
from fusebank.store import FeatureStore

ROOT = Path(__file__).parents[1]
FOLDERS = ("core", "store", "extractors", "fusion", "classifiers", "evaluation", "report", "flows", "cli")
CLASSES = 7


class Part(NamedTuple):
    file: str
    swap: str
    rows: int
    columns: int
    flags: str


SVM = "--classifier svm --holdout 0.2"
SMALLER_SVM = "--classifier svm(exact_rows=1000,landmarks=1000) --holdout 0.2"
"""liblinear takes too long at the size where landmarks start by default."""
PARTS = {
    "trees": Part(
        "classifiers/parts/forest_base.py",
        "Forest._grow = library.grow_forest",
        2000,
        500,
        "--classifier random-forest --classifier extra-trees",
    ),
    "svm-exact": Part(
        "classifiers/parts/svm_exact.py",
        "ExactSolver.solve = library.solve_with_libsvm",
        3000,
        100,
        "--classifier svm --classifier svm-cubic",
    ),
    "svm-large": Part(
        "classifiers/parts/svm_nystrom.py",
        "NystromSolver._solve_pairs = library.solve_with_liblinear",
        2000,
        200,
        SMALLER_SVM,
    ),
    "nystrom": Part(
        # Editing svm_nystrom.py itself would make Numba compile it again.
        "classifiers/svm.py",
        "from .parts import svm_nystrom; svm_nystrom.nystrom_map = library.nystrom_map; "
        "svm_nystrom.nystrom_features = library.nystrom_features",
        8000,
        200,
        SVM,
    ),
    "logistic": Part(
        "classifiers/logistic.py",
        "solve_logistic = library.solve_logistic",
        6000,
        1000,
        "--classifier logistic",
    ),
    "lasso": Part(
        "fusion/lasso_solver.py",
        "lasso_path = library.lasso_path",
        600,
        500,
        "--fusion lasso --classifier lda --holdout 0.2",
    ),
    "figures": Part(
        "report/figures/files.py",
        "Canvas.svg, png = library.draw_svg, library.draw_png",
        900,
        100,
        "--classifier lda --classifier knn",
    ),
}


def add_rows(name: str, rows: int, columns: int) -> None:
    """Overlapping classes on axes whose variance falls with their rank, turned at random and rectified."""
    random, codes = np.random.default_rng(0), np.arange(rows) % CLASSES
    centres = random.normal(size=(CLASSES, columns)) * 0.3 * (np.arange(columns) < 40)
    axes = (centres[codes] + random.normal(size=(rows, columns))) / np.sqrt(np.arange(1, columns + 1))
    features = np.maximum(axes @ random.normal(size=(columns, columns)), 0).astype(np.float32)
    table = pd.DataFrame({"path": [f"{row}.png" for row in range(rows)], "label": codes.astype(str)})
    FeatureStore().add_features(name, {"made-up": features}, table)


def copy_package(home: Path, part: Part, swapped: bool) -> None:
    for each in FOLDERS:
        shutil.copytree(ROOT / each, home / "fusebank" / each)
    if swapped:
        with (home / "fusebank" / part.file).open("a") as file:
            file.write(f"\nfrom benchmarks import library_parts as library\n{part.swap}\n")
    # A package of this name on the path is found before the installed one.
    (home / "fusebank" / "__init__.py").touch()


def compare(name: str, part: Part, home: Path) -> Timing:
    shutil.rmtree(home / "cache", ignore_errors=True)
    places = {"PYTHONPATH": os.pathsep.join(map(str, (home, ROOT))), "FUSEBANK_CACHE": str(home / "cache")}
    with patch.dict(os.environ, places):
        return fusebank("compare", name, *part.flags.split(), "--out", home / "results")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="share of each part's rows")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args(argv)
    compile_once()
    for name in arguments.parts or PARTS:
        part = PARTS[name]
        with scratch() as folder:
            add_rows(name, rows := round(part.rows * arguments.scale), part.columns)
            homes = [folder / "own", folder / "library"]
            for home, swapped in zip(homes, (False, True), strict=True):
                copy_package(home, part, swapped)
            ours, theirs = median_seconds(
                [partial(compare, name, part, home) for home in homes], arguments.rounds
            )
            boards = (pd.read_csv(home / "results" / "leaderboard.csv") for home in homes)
            scores = [board["balanced_accuracy"].mean(skipna=False) for board in boards]
        print(
            f"{name}, {rows:,} × {part.columns:,}: {ours:.1f} s against {theirs:.1f} s, "
            f"saves {1 - ours / theirs:.0%}. "
            f"Balanced accuracy {scores[0]:.1%} against {scores[1]:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
