import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fusebank.extractors.copies import check, search, shortlist
from fusebank.extractors.copies.alignment import align
from fusebank.extractors.copies.search import find_copies
from fusebank.extractors.sketch import HALVES, LAYOUT, POINTS, SKETCH_BYTES, records, sketch
from tests.samples import picture


def tissue(seed, side=200):
    """Nuclei of many sizes on a cloudy ground. All seeds use the same stains."""
    random = np.random.default_rng(seed)
    cloud = cv2.resize(random.normal(0, 14, (20, 20)), (400, 400), interpolation=cv2.INTER_CUBIC)
    drawn = (cloud[..., None] + (205, 160, 200)).clip(0, 255).astype(np.uint8)
    for _ in range(220):
        shape = (random.uniform(0, 400, 2), random.uniform(7, 28, 2), random.uniform(0, 180))
        cv2.ellipse(drawn, shape, (random.uniform(0.5, 1.5) * np.array([90, 60, 140])).tolist(), -1)
    return cv2.resize(drawn, (side, side), interpolation=cv2.INTER_AREA)


def jpeg(pixels, quality):
    return cv2.imdecode(
        cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR
    )


def caption(pixels):
    pixels = pixels.copy()
    pixels[-36:] = 255
    for line, text in enumerate(["Pathology, H&E 40x", "Scanner 7, 2019-03-11"]):
        cv2.putText(
            pixels, text, (4, len(pixels) - 21 + 16 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 2
        )
    return pixels


def frame(pixels):
    framed = tissue(999, 300)
    framed[50:250, 50:250] = pixels
    return framed


def sketched(pictures):
    return np.stack([sketch(pixels) for pixels in pictures])


def pairs_among(pictures):
    return find_copies(sketched(pictures), np.ones(len(pictures), bool)).tolist()


def components(pairs, count):
    return connected_components(coo_array((np.ones(len(pairs)), np.transpose(pairs)), shape=(count, count)))[
        1
    ]


@pytest.fixture(scope="module")
def originals():
    return [tissue(seed) for seed in range(12)]


@pytest.mark.parametrize(("whole", "first_new"), [(60, 0), (1, 1), (60, 60)])
def test_many_near_twins_still_meet_another_form_of_their_picture(originals, whole, first_new):
    forms = [originals[0]] * whole + [np.rot90(originals[0][20:-20, 20:-20] * 0.8).astype(np.uint8)] * 70
    sketches = sketched([*(jpeg(form, 96 - n % 70 // 2) for n, form in enumerate(forms)), *originals[1:]])
    sets = components(find_copies(sketches, np.arange(len(sketches)) >= first_new), len(sketches))
    assert set(sets[whole : len(forms)]) == {sets[0]}
    assert sets[0] not in sets[len(forms) :]


EDITS = {
    "turned": np.rot90,
    "flipped": np.fliplr,
    "turned by 33 degrees": lambda pixels: np.array(
        Image.fromarray(pixels).rotate(33, Image.Resampling.BICUBIC)
    ),
    "halved": lambda pixels: np.array(Image.fromarray(pixels).reduce(2)),
    "enlarged": lambda pixels: cv2.resize(pixels, (900, 900)),
    "stretched": lambda pixels: cv2.resize(pixels, (260, 200)),
    "cropped": lambda pixels: pixels[10:150, 45:195],
    "re-saved": lambda pixels: jpeg(pixels, 30),
    "recoloured": lambda pixels: (255 * (pixels[..., [1, 0, 2]] / 255) ** 0.7).astype(np.uint8),
    "captioned": caption,
    "all at once": lambda pixels: jpeg(cv2.resize(np.rot90(pixels)[::-1][20:180, 30:190], (128, 128)), 70),
}


@pytest.mark.parametrize("edit", EDITS)
def test_each_edited_copy_is_paired_with_its_original_alone(originals, edit):
    assert pairs_among([*originals, *map(EDITS[edit], originals)]) == [[row, row + 12] for row in range(12)]


def test_turned_and_flipped_copies_of_tiny_pictures_are_found():
    tiny = [cv2.resize(tissue(seed)[:60, :60], (40, 40), interpolation=cv2.INTER_AREA) for seed in range(8)]
    turned = [np.rot90(pixels, row)[:: 1 if row < 4 else -1] for row, pixels in enumerate(tiny)]
    assert pairs_among(tiny + turned) == [[row, row + 8] for row in range(8)]


@pytest.mark.parametrize(
    "furniture",
    [caption, frame, lambda pixels: caption(np.pad(pixels, ((90, 90), (90, 90), (0, 0))))],
    ids=["caption", "frame", "padding and caption"],
)
def test_shared_furniture_makes_no_copies_and_hides_none(originals, furniture):
    pictures = [furniture(pixels) for pixels in originals]
    assert pairs_among([*pictures, jpeg(np.rot90(pictures[3]), 85)]) == [[3, 12]]


def test_blank_tiles_are_not_copies_even_with_one_caption():
    random = np.random.default_rng(0)
    flat = [np.full((200, 200, 3), level, np.uint8) for level in (0, 240, 240, 255)]
    grainy = [jpeg(random.normal(240, 2, (200, 200, 3)).astype(np.uint8), 85) for _ in range(16)]
    assert pairs_among([*flat, *grainy[:8], *map(caption, grainy[8:])]) == []


def test_tiles_that_share_only_an_edge_are_not_copies():
    field = tissue(0, 400)
    assert pairs_among([field[:200, :200], field[:200, 140:340], field[20:220, 20:220]]) == [[0, 2]]


def test_two_crowds_of_copies_become_one_component(originals):
    # Each crowd fills its members' shortlists, so only a link from the other one can join them.
    crowds = np.repeat(sketched([originals[0], originals[0][30:190, 20:180]]), 70, axis=0)
    sketches = np.vstack([crowds, sketched(originals[1:])])
    pairs = find_copies(sketches, np.ones(151, bool))
    assert components(pairs, 151).tolist() == [0] * 140 + list(range(1, 12))
    assert len(pairs) == 139


def test_only_pairs_with_a_new_row_are_returned_and_counted(originals):
    a, b, c = originals[:3]
    sketches, steps = sketched([a, np.fliplr(a), np.rot90(b), b, c, np.rot90(a)]), []
    pairs = find_copies(sketches, np.array([0, 0, 1, 0, 0, 1], bool), advance=steps.append)
    assert pairs.tolist() == [[0, 5], [1, 5], [2, 3]]
    assert sum(steps) == 2


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("new", [False, True])
def test_nothing_to_find_gives_an_empty_table(originals, count, new):
    assert find_copies(sketched(originals[:3])[:count], np.full(count, new)).shape == (0, 2)


def test_threads_and_block_sizes_do_not_change_the_pairs(originals, monkeypatch):
    pictures = [edit(pixels) for edit in list(EDITS.values())[:4] for pixels in originals]
    sketches, new = sketched(pictures), np.ones(48, bool)
    expected = find_copies(sketches, new)
    assert components(expected, 48).tolist() == list(range(12)) * 4
    monkeypatch.setattr(search, "ASKING_ROWS", 7)
    monkeypatch.setattr(search, "FEWEST_PAIRS", 3)
    monkeypatch.setattr(shortlist, "SCANNED_ROWS", 5)
    np.testing.assert_array_equal(find_copies(sketches, new, threads=3), expected)
    monkeypatch.setattr(search, "FOLLOWING_ROWS", 10)
    assert components(find_copies(sketches, new), 48).tolist() == list(range(12)) * 4
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(sketch, pictures)), sketches)


def test_a_new_row_is_checked_against_a_memory_map_without_copying_it(originals, tmp_path):
    stored = np.memmap(tmp_path / "sketches", np.uint8, "w+", shape=(16_000, SKETCH_BYTES))
    stored[:] = sketch(originals[0])
    stored[[12_345, -1]] = sketched([originals[1], np.rot90(originals[1])])
    stored.flush()
    sketches = np.memmap(tmp_path / "sketches", np.uint8, "r", shape=stored.shape)
    find_copies(sketches[:2], np.ones(2, bool))  # Compiling takes memory too.
    tracemalloc.start()
    pairs = find_copies(sketches, np.arange(16_000) == 15_999)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pairs.tolist() == [[12_345, 15_999]]
    assert peak < sketches.nbytes / 3


def test_alignment_recovers_a_known_map(originals):
    # Keeping the middle 160 px and flipping left to right is x + iy -> 1.25 (-x + iy).
    pair = records(sketched([originals[0], originals[0][20:180, 20:180][:, ::-1]]))
    maps, corners = np.zeros((1, 3), complex), np.array([30 + 40j, -40 + 10j])
    align(pair, np.array([[0, 1]]), HALVES, maps, np.zeros((1, 2, POINTS), bool))
    straight, mirror, shift = maps[0]
    assert (
        np.abs(straight * corners + mirror * corners.conj() + shift - [-37.5 + 50j, 50 + 12.5j]).max() < 0.5
    )


def test_shortlists_equal_a_plain_count(monkeypatch):
    monkeypatch.setattr(shortlist, "SCANNED_ROWS", 16)
    random, made = np.random.default_rng(0), np.zeros(70, LAYOUT)
    made["keys"][:, :30] = random.integers(1, 2**32, 300)[random.integers(300, size=(70, 30))]
    made["palette"] = random.integers(-20, 20, (70, 128))
    known, rows = records(made.view(np.uint8).reshape(70, -1)), np.array([3, 40, 69])
    held = [set(keys[:30].tolist()) for keys in made["keys"]]
    asking = known, rows, np.ones(len(known), bool)
    lists = zip(rows, shortlist.by_keys(*asking), shortlist.by_palette(*asking), strict=True)
    for row, by_keys, by_palette in lists:
        shares = {key: 1 / max(1, sum(key in keys for keys in held) - 1) for key in held[row]}
        votes = np.array([sum(shares[key] for key in held[row] & keys) for keys in held])
        np.testing.assert_allclose(votes[by_keys], np.sort(np.delete(votes, row))[::-1][:48], rtol=1e-5)
        order = np.argsort(-(made["palette"].astype(int) @ made["palette"][row]), kind="stable")
        assert by_palette.tolist() == order[order != row][:48].tolist()


def test_a_sketch_that_the_first_release_stored_is_todays_but_for_rounding():
    stored = np.fromfile(Path(__file__).with_name("sketch-0.1.0.bin"), np.uint8)
    pixels = np.asarray(picture(0, 160, 8))
    old, new = stored.view(LAYOUT), sketch(pixels).view(LAYOUT)
    assert np.isin(old["keys"], new["keys"]).mean() > 0.97
    assert np.array_equal(old["palette"], new["palette"])
    sketches = np.vstack([stored, sketched([np.asarray(picture(1, 160, 8)), np.rot90(pixels)])])
    assert find_copies(sketches, np.array([False, True, True])).tolist() == [[0, 2]]


def test_a_few_matches_around_a_zoomed_nucleus_count_only_in_like_colours():
    evidence = {"matches": 10, "share": 0.45, "evenness": 0.9, "agreeing": 5, "tried": 10, "distortion": 1.9}
    verdicts = check._verdict(
        colours=np.array([0.02, 0.9]), **{k: np.full(2, v) for k, v in evidence.items()}
    )
    assert verdicts.tolist() == [False, True]
