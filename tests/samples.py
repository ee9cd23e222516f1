"""Small generated pictures and features, and the command line as a user calls it."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-P", "-m", "fusebank.cli"]
QUICK = {"backbones": ["texture(size=32)"], "track": False}
"""Settings for tests whose subject is not the network."""


def picture(seed, side=48, grain=4):
    """Smooth coloured noise. `grain` is the size of its blots."""
    coarse = np.random.default_rng(seed).integers(0, 256, (side // grain, side // grain, 3), np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


def draw(folder, each=6, start=0, side=48):
    """`each` pictures of two classes, named `<patient>-<number>.png`, two a patient. Gives the paths."""
    paths = []
    for number in range(start, start + each):
        for index, (label, grain) in enumerate({"normal": 8, "abnormal": 3}.items()):
            path = Path(folder, label, f"{number // 2 * 2 + index}-{number}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            picture([index, number], side, grain).save(path)
            paths.append(path)
    return paths


def row_of(id, columns=5):
    """The one right row for an id, so that any other is seen to be wrong."""
    return np.random.default_rng(zlib.crc32(id.encode())).normal(size=columns).astype(np.float32)


def rows_of(ids, columns=5):
    return np.array([row_of(id, columns) for id in ids], np.float32).reshape(-1, columns)


def add_dataset(store, name, numbers, views=("a", "b"), **columns):
    """Store `img<N>.png` for each number, as an extraction would."""
    from fusebank.store import Dataset

    ids = [f"{number:032x}" for number in numbers]
    entries = {
        view: {"hash": store.put({"kind": view, "blocks": [2, 3]}, ids, rows_of(ids)).hash} for view in views
    }
    rows = {
        "id": ids,
        "path": [f"img{number}.png" for number in numbers],
        "label": [str(n % 2) for n in numbers],
    }
    return store.commit(Dataset(name, rows | columns, entries, parents=store.current(name)[1]))


def assert_whole(store, name, numbers):
    features = store.load(name)
    assert features.paths.tolist() == [f"img{number}.png" for number in numbers]
    assert features.views
    for matrix in features.views.values():
        assert np.array_equal(matrix, rows_of(features.rows["id"]))


def flip_bit(path, place=0.5):
    data = bytearray(path.read_bytes())
    data[int(place * (len(data) - 1))] ^= 4
    path.write_bytes(data)


def fusebank(*arguments, cwd=None, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def fusebank_json(*arguments, **options):
    return json.loads(fusebank(*arguments, "--json", **options).stdout)
