import json

import numpy as np
import pytest
from scipy import ndimage
from skimage.filters import gabor_kernel

from fusebank.core.errors import InputError
from fusebank.extractors.filters import FILTERS, make_filter

NOISE = np.random.default_rng(0).integers(256, size=(24, 30, 3), dtype=np.uint8)


def colour(grey):
    return np.repeat(np.rint(grey).astype(np.uint8)[..., None], 3, axis=2)


def stained(stains, strength=(1, 1)):
    """One tissue under the given stains, by the Beer-Lambert law. Some of it takes only one of them."""
    amounts = np.random.default_rng(1).uniform(0.7, 1.5, (60, 60, 2))
    amounts[:10, :, 0] = amounts[10:20, :, 1] = 0
    return np.rint(240 * np.exp(-(amounts * strength) @ stains) - 1).astype(np.uint8), amounts


def test_identity_holds_every_option_however_it_was_written():
    assert make_filter("diffusion(kappa=30)").identity == {
        "name": "diffusion",
        "iterations": 10,
        "kappa": 30,
        "step": 0.2,
    }
    written = ["gaussian", "gaussian()", "gaussian(sigma=1)", " gaussian( sigma = 1.0 )"]
    assert len({json.dumps(make_filter(text).identity) for text in written}) == 1


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("gausian", "Did you mean gaussian"),
        ("gaussian(sigm=2)", "Did you mean sigma"),
        ("gaussian(sigma=0)", "from 0.1 to 50"),
        ("gaussian(sigma=nan)", "from 0.1 to 50"),
        ("gaussian(sigma='wide')", "Give a number"),
        ("guided(radius=2.5)", "whole number"),
        ("guided(radius=true)", "whole number"),
        ("diffusion(step=0.5)", "to 0.25"),
    ],
)
def test_bad_options_are_refused_with_advice(text, advice):
    with pytest.raises(InputError, match=advice):
        make_filter(text)


@pytest.mark.parametrize("name", FILTERS)
def test_every_option_changes_the_picture(name):
    default, pixels = make_filter(name), stained(np.array([[0.65, 0.7, 0.29], [0.25, 0.9, 0.35]]))[0]
    for option, value in default.options.items():
        other = value * 6 if option == "threshold" else type(value)(value * 0.6)
        assert not np.array_equal(make_filter(f"{name}({option}={other})")(pixels), default(pixels)), option


def test_gaussian_agrees_with_scipy():
    expected = ndimage.gaussian_filter(NOISE.astype(float), (2, 2, 0), mode="mirror")
    np.testing.assert_allclose(make_filter("gaussian(sigma=2)")(NOISE), expected, atol=1.5)


def test_diffusion_matches_a_step_worked_by_hand():
    # Each of four neighbours takes 0.25 * 40 * exp(-1) = 3.68 from the middle.
    spot = colour(np.array([[100, 100, 100], [100, 140, 100], [100, 100, 100]]))
    result = make_filter("diffusion(iterations=1, kappa=40, step=0.25)")(spot)
    assert result[..., 1].tolist() == [[100, 104, 100], [104, 125, 104], [100, 104, 100]]


@pytest.mark.parametrize("name", ["diffusion", "guided", "bilateral"])
def test_noise_goes_and_the_edge_stays(name):
    step = np.repeat([[40, 210]], 32, axis=1).repeat(64, axis=0)
    result = make_filter(name)(colour(step + np.random.default_rng(0).normal(0, 6, step.shape))).astype(float)
    assert result[:, :20].std() < 2
    assert (result[:, 32] - result[:, 31]).mean() > 0.8 * 170


def test_guided_averages_the_ridge_fits_of_all_windows():
    values, estimates = NOISE[..., 0] / 255, []
    for y, x in np.ndindex(5, 5):
        window = values[8 + y : 13 + y, 8 + x : 13 + x].ravel()
        design = np.vstack([np.column_stack([window, np.ones(25)]), [(25 * 0.05) ** 0.5, 0]])
        estimates.append(np.linalg.lstsq(design, [*window, 0])[0] @ [values[12, 12], 1])
    result = make_filter("guided(radius=2, epsilon=0.05)")(NOISE)
    assert result[12, 12, 0] == pytest.approx(255 * np.mean(estimates), abs=0.51)


def test_bilateral_weighs_neighbours_by_distance_and_colour():
    y, x = np.mgrid[-3:4, -3:4]
    window = NOISE[9:16, 9:16].astype(float)
    difference = np.abs(window - window[3, 3]).sum(axis=2)
    weights = (x**2 + y**2 <= 9) * np.exp(-(x**2 + y**2) / (2 * 2**2) - difference**2 / (2 * 150**2))
    result = make_filter("bilateral(radius=3, sigma_colour=150, sigma_space=2)")(NOISE)
    np.testing.assert_allclose(result[12, 12], np.tensordot(weights, window) / weights.sum(), atol=1)


def test_gabor_agrees_with_scikit_image():
    grey = NOISE[..., 0] - NOISE[..., 0].mean()
    kernels = [
        gabor_kernel(1 / 4, angle, sigma_x=2, sigma_y=2, n_stds=5) for angle in np.radians([0, 45, 90, 135])
    ]
    expected = 2 * 3 * np.max([np.abs(ndimage.convolve(grey, kernel)) for kernel in kernels], axis=0)
    result = make_filter("gabor(wavelength=4, sigma=2, gain=3)")(colour(NOISE[..., 0]))
    np.testing.assert_allclose(result[..., 0], expected, atol=2)


def test_gabor_ignores_brightness():
    assert not make_filter("gabor(wavelength=20, sigma=2)")(colour(np.full((20, 20), 200))).any()


@pytest.mark.parametrize(
    ("stains", "strength"),
    [([[0.65, 0.7, 0.29], [0.25, 0.9, 0.35]], (1, 1)), ([[0.55, 0.65, 0.52], [0.3, 0.75, 0.59]], (1.3, 0.8))],
)
def test_macenko_gives_one_tissue_the_reference_colours_whatever_its_stains(stains, strength):
    pixels, amounts = stained(np.array(stains), strength)
    amounts *= [1.9705, 1.0308] / np.percentile(amounts, 99, axis=(0, 1))
    expected = 240 * np.exp(-amounts @ [[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]])
    assert np.abs(pixels - expected).mean() > 7
    assert np.abs(make_filter("macenko")(pixels) - expected).mean() < 2.5


@pytest.mark.parametrize(
    "pixels",
    [NOISE // 16 + 235, NOISE * 0, NOISE * 0 + np.uint8([150, 80, 170]), colour(NOISE[..., 0])],
    ids=["blank", "black", "one colour", "grey"],
)
def test_macenko_passes_through_what_has_no_two_stains(pixels):
    np.testing.assert_array_equal(make_filter("macenko")(pixels), pixels)
