import cv2
import numpy as np
import pytest
from sklearn import metrics

from fusebank.core.errors import InputError
from fusebank.extractors.segmentation import mask_scores, overlay, segment


def cell(width, height):
    """A nucleus with a pale spot, in cytoplasm whose edge is stronger, beside debris and a dark thread."""
    picture, truth = np.full((300, 300, 3), 235, np.uint8), np.zeros((300, 300), np.uint8)
    cytoplasm = np.array([[30, 60], [150, 15], [280, 50], [250, 160], [285, 270], [120, 250], [20, 280]])
    cv2.fillPoly(picture, [cytoplasm], (130, 150, 190))
    cv2.line(picture, (160, 140), (260, 70), (80, 65, 140), 12)
    cv2.circle(picture, (15, 15), 9, (30, 30, 60), -1)
    for canvas, ink in ((picture, (80, 65, 140)), (truth, 255)):
        cv2.ellipse(canvas, ((140, 155), (120, 90), 30), ink, -1)
    cv2.circle(picture, (135, 150), 12, (150, 150, 190), -1)
    picture = (picture + np.random.default_rng(0).normal(0, 5, picture.shape)).clip(0, 255).astype(np.uint8)
    picture, truth = (
        cv2.resize(one, (width, height), interpolation=cv2.INTER_AREA) for one in (picture, truth)
    )
    return picture, truth > 127


@pytest.mark.parametrize("size", [(40, 40), (224, 224), (900, 600)])
def test_the_nucleus_is_found_whole_at_any_size(size):
    pixels, truth = cell(*size)
    mask = segment(pixels)
    assert (mask & truth).sum() / (mask | truth).sum() > 0.9


def test_a_blank_picture_has_an_empty_mask():
    assert not segment(np.random.default_rng(0).integers(238, 242, (90, 90, 3), dtype=np.uint8)).any()


def test_overlay_marks_the_edge_and_leaves_the_rest():
    pixels, mask, edge = np.full((9, 9, 3), 90, np.uint8), np.zeros((9, 9), bool), np.zeros((9, 9), bool)
    mask[2:7, 2:7] = edge[2:7, 2:7] = True
    edge[3:6, 3:6] = False
    np.testing.assert_array_equal((overlay(pixels, mask) != pixels).any(axis=2), edge)


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth, found = random.random(600) < 0.3, random.random(600) < 0.6
    assert mask_scores(found.reshape(20, 30), truth.reshape(20, 30)) == pytest.approx(
        {
            "sensitivity": metrics.recall_score(truth, found),
            "specificity": metrics.recall_score(~truth, ~found),
            "accuracy": metrics.accuracy_score(truth, found),
            "ppv": metrics.precision_score(truth, found),
            "npv": metrics.precision_score(~truth, ~found),
            "dice": metrics.f1_score(truth, found),
        }
    )


def test_scores_with_nothing_to_count_are_not_invented():
    empty, full = np.zeros((2, 2), bool), np.ones((2, 2), bool)
    assert mask_scores(empty, empty)["dice"] == 1
    assert mask_scores(empty, full)["dice"] == 0
    assert np.isnan(mask_scores(empty, full)["ppv"])


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(InputError, match="mask is 3 × 1 pixels and its picture 3 × 2"):
        mask_scores(np.ones((2, 3), bool), np.ones((1, 3), bool))
