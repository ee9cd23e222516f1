"""The libraries' counterparts of our hand-written parts, for `benchmarks.own_code`.

Each does the same job with the same settings, so the two sides differ in that one part alone.
"""

import warnings
from collections.abc import Iterator
from io import BytesIO
from itertools import combinations, groupby
from math import isqrt
from typing import Any

import numpy as np

from fusebank.core.arrays import Indices, Matrix, Vector
from fusebank.core.numerics.validation import balanced_weights


def grow_forest(forest: Any, X: Matrix, codes: Indices) -> list[Any]:
    from sklearn.tree import DecisionTreeClassifier

    from fusebank.classifiers.parts.tree_base import Tree

    random, balanced, trees = np.random.default_rng(forest.random_state), balanced_weights(codes), []
    for seed in range(forest.n_estimators):
        model = DecisionTreeClassifier(
            splitter="best" if forest.searches else "random",
            max_features=min(forest.max_features, isqrt(X.shape[1])),
            min_samples_leaf=forest.min_samples_leaf,
            random_state=seed,
        )
        tree: Any = model.fit(X, codes, forest._weights(balanced, random), check_input=False).tree_
        children = np.c_[tree.children_left, tree.children_right]
        trees.append(Tree(tree.feature, tree.threshold, children, tree.value[:, 0]))
    return trees


def solve_with_libsvm(solver: Any, rows: Indices, costs: tuple[float, ...]) -> list[tuple[Matrix, Vector]]:
    from sklearn import config_context
    from sklearn.svm import SVC

    from fusebank.classifiers.parts.svm_exact import pair_signs

    kernel, codes = solver.kernel[rows].take(rows, axis=1).astype(float), solver.codes[rows]
    signs, solutions = pair_signs(codes.max() + 1), []
    for cost in costs:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine = SVC(C=cost, kernel="precomputed").fit(kernel, codes, balanced_weights(codes))
        coefficients = np.zeros((len(solver.kernel), signs.shape[1]), np.float32)
        for code, own in enumerate(signs):
            theirs = codes[machine.support_] == code
            coefficients[np.ix_(rows[machine.support_[theirs]], own != 0)] = machine.dual_coef_[:, theirs].T
        # For two classes alone, scikit-learn turns the sign round.
        sign = -1 if len(signs) == 2 else 1
        solutions.append((sign * coefficients, sign * machine.intercept_))
    return solutions


def solve_with_liblinear(solver: Any, rows: Indices, cost: float) -> tuple[Matrix, Vector]:
    from sklearn.svm import LinearSVC

    codes, machines = solver.codes[rows], []
    for first, second in combinations(range(codes.max() + 1), 2):
        own = np.isin(codes, (first, second))
        machine = LinearSVC(C=cost, dual=True, tol=0.1, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            machine.fit(solver.features[rows[own]], codes[own] == first, balanced_weights(codes)[own])
        machines.append(machine)
    mix = np.vstack([machine.coef_ for machine in machines])
    coefficients = np.zeros((len(solver.codes), len(mix)), np.float32)
    coefficients[solver.landmarks] = solver.basis @ mix.T
    return coefficients, np.hstack([machine.intercept_ for machine in machines]) - mix @ solver.centre


def nystrom_map(kernel: Matrix) -> tuple[Indices, Matrix]:
    from sklearn.kernel_approximation import Nystroem

    # The rows stand for themselves, since Nystroem shuffles them before it asks for their kernel.
    order = np.random.RandomState(0).permutation(len(kernel))
    model = Nystroem("precomputed", n_components=len(kernel), random_state=0).fit(kernel[:, order])
    return order, model.normalization_.T.astype(np.float32)


def nystrom_features(kernel: Matrix, kept: Indices, basis: Matrix) -> Matrix:
    return kernel[kept].T @ basis


def solve_logistic(left: Matrix, strengths: Vector, codes: Indices, C: float) -> tuple[Matrix, Vector]:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=C, class_weight="balanced", max_iter=300)
    with warnings.catch_warnings(action="ignore"):
        model.fit(left * strengths.astype(np.float32), codes)
    return model.coef_.T * strengths[:, None], np.asarray(model.intercept_)


def lasso_path(
    columns: Matrix, codes: Indices, penalties: Vector, tolerance: float = 0.05
) -> Iterator[tuple[Indices, Matrix, Vector]]:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(l1_ratio=1, solver="saga", tol=tolerance / 5, warm_start=True, random_state=0)
    rows = np.ascontiguousarray(columns.T)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore"):
            model.set_params(C=1 / (penalty * len(codes))).fit(rows, codes, balanced_weights(codes))
        chosen = np.flatnonzero(model.coef_.any(axis=0))
        yield chosen, model.coef_[:, chosen], np.array(model.intercept_)


def draw_svg(canvas: Any) -> bytes:
    return _draw_with_matplotlib(canvas, "svg")


def draw_png(canvas: Any, fonts: object) -> bytes:
    return _draw_with_matplotlib(canvas, "png", dpi=300, pil_kwargs={"compress_level": 1})


def _draw_with_matplotlib(canvas: Any, format: str, **options: Any) -> bytes:
    """Our own layout is kept, which spares matplotlib its ticks, legends and fitting of margins."""
    from matplotlib import rc_context
    from matplotlib.collections import LineCollection, PatchCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    from fusebank.report.figures.canvas import Box, Dot, Line, Text

    figure = Figure(figsize=(canvas.width / 72, canvas.height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, canvas.width), ylim=(canvas.height, 0))
    axes.set_axis_off()
    kinds = [Box, Line, Dot, Text]
    for kind, group in groupby(sorted(canvas.shapes, key=lambda shape: kinds.index(type(shape))), type):
        shapes = list(group)
        colours = [shape.colour for shape in shapes]
        if kind is Box:
            boxes = [Rectangle(box[:2], box.width, box.height) for box in shapes]
            axes.add_collection(PatchCollection(boxes, facecolors=colours))
        elif kind is Line:
            points, _, widths = zip(*shapes, strict=True)
            axes.add_collection(LineCollection(points, colors=colours, linewidths=widths))
        elif kind is Dot:
            x, y, _, radii = zip(*shapes, strict=True)
            axes.scatter(x, y, np.square(radii) * 4, colours, linewidths=0, zorder=3)
        else:
            for x, y, text, anchor, colour, size, bold, upright in shapes:
                side = {"start": "left", "middle": "center", "end": "right"}[anchor]
                style = {"color": colour, "size": size, "weight": "bold" if bold else "normal"}
                axes.text(x, y, text, ha=side, va="center", rotation=90 * upright, **style)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file := BytesIO(), format=format, **options)
    return file.getvalue()
