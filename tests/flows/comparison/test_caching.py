import os
import shutil

import numpy as np
import pytest
from scipy import linalg

from fusebank.core import shared
from fusebank.core.errors import InputError
from fusebank.core.workers.dispatch import LostError
from fusebank.evaluation import cache
from fusebank.evaluation.cache import CacheEntry, Shelf
from fusebank.evaluation.grid import messages, runner, worker
from fusebank.evaluation.results import folder
from fusebank.flows import comparison
from fusebank.fusion import PCA
from fusebank.fusion.base import Fusion
from tests.flows.comparison.bench import SCORES, made_up


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_repeat_fits_nothing_and_writes_the_same_files_anywhere(inline, tmp_path):
    inline.add(*made_up())
    inline.compare()
    assert inline.fitted()
    inline.compare(out=tmp_path / "again", workers=1)
    assert not inline.calls
    assert contents(tmp_path / "again") == contents(inline.out)


def test_added_classifier_alone_is_fitted_on_the_kept_fused_sets(inline, monkeypatch):
    monkeypatch.setattr(worker, "LEAST_SECONDS", -1)
    inline.add(*made_up())
    inline.compare(fusions="pca", classifiers="lda")
    worker.release()
    monkeypatch.setattr(Fusion, "fit_transform", None)
    board = inline.compare(fusions="pca", classifiers=["lda", "knn(n_neighbors=1)"]).leaderboard
    assert inline.fitted() == ["knn(n_neighbors=1)"] * 15
    assert board["status"].eq("ok").all()


def test_other_numbers_labels_seed_or_code_are_fitted_again(inline, monkeypatch):
    views, rows = made_up()

    def fits(views, rows, **given):
        inline.add(views, rows)
        inline.compare(views="left", fusions=[], folds=2, **given)
        return len(inline.fitted())

    assert fits(views, rows) == 4
    assert fits(views | {"right": -views["right"]}, rows) == 0
    assert fits(views | {"left": -views["left"]}, rows) == 4
    assert fits(views, rows.assign(label=["b"] * 3 + rows["label"][3:].tolist())) == 4
    assert fits(views, rows, seed=1) == 4
    for module in (messages, comparison):
        monkeypatch.setattr(module, "code_version", lambda: "edited")
    assert fits(views, rows) == 4


def test_sharing_less_to_save_memory_changes_no_score(inline, monkeypatch):
    inline.add(*made_up())
    grid = {"fusions": ["concat", "cca", "ica", "pca"], "classifiers": ["svm", "knn"], "folds": 2}
    before = inline.compare(**grid).leaderboard
    shutil.rmtree(inline.store.cache_folder / "results")
    monkeypatch.setattr(shared, "SPARE_BYTES", 0)
    assert inline.compare(**grid).leaderboard[SCORES].equals(before[SCORES])


def test_jobs_that_share_a_decomposition_run_one_after_another(inline):
    inline.add(*made_up())
    inline.compare(fusions=["cca", "pca(n_components=3)", "lasso", "stack+pca", "concat"], holdout=0.3)
    jobs = [call.args[0] for call in inline.calls if call.function is worker.classify][:7]
    names = [job.fusion if len(job.views) > 1 else job.views[0].name for job in jobs]
    assert names == ["concat", "pca(n_components=3)", "lasso", "left", "right", "stack+pca", "cca"]


def test_leaving_out_each_view_in_turn_decomposes_each_view_once(inline, monkeypatch):
    rows, sides, eigh = made_up(groups=60)[1], [], linalg.eigh
    monkeypatch.setattr(runner.Grid, "ask_refit", lambda *given: lambda: "not needed")
    monkeypatch.setattr(
        linalg, "eigh", lambda square, **options: sides.append(len(square)) or eigh(square, **options)
    )
    views = {f"v{width}": np.random.default_rng(width).normal(size=(180, width)) for width in (41, 43, 47)}
    inline.add(views, rows.assign(group=""))
    inline.compare(fusions="stack", holdout=0.3)
    assert sum(len(call.args[0].views) == 2 for call in inline.calls if call.function is worker.classify) == 3
    assert sides == [41, 43, 47]


def test_damaged_entries_are_misses(inline):
    inline.add(*made_up())
    before = inline.compare().leaderboard
    for number, path in enumerate(
        p for p in (inline.store.cache_folder / "results").rglob("*") if p.is_file()
    ):
        data = bytearray(path.read_bytes())
        data[-3] ^= 4
        path.write_bytes(data if number % 2 else data[:20])
    assert inline.compare().leaderboard[SCORES].equals(before[SCORES])
    assert len(inline.fitted()) == 20


def test_refusal_is_kept_but_a_crash_is_tried_again(inline):
    inline.add(*made_up())
    classifiers = ["knn", "faulty(fault='refuse')", "faulty(fault='memory')"]
    status = inline.compare(classifiers=classifiers).leaderboard["status"].value_counts().to_dict()
    assert status == {"ok": 3, "ValueError: not for these rows": 3, "MemoryError: none left": 3}
    inline.compare(classifiers=classifiers)
    assert set(inline.fitted()) == {"faulty(fault='memory')"}


def test_interrupted_run_resumes(inline, monkeypatch):
    inline.add(*made_up())
    classify = worker.classify

    def interrupted(job, texts):
        if len(inline.fitted()) > 7:
            raise KeyboardInterrupt
        return classify(job, texts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(worker, "classify", interrupted)
        inline.compare()
    inline.compare()
    assert len(inline.fitted()) == 20 - 7


def test_quick_classifiers_share_a_call_and_only_the_one_that_loses_it_is_blamed(inline, monkeypatch):
    inline.add(*made_up())
    classify, asked = worker.classify, []

    def crashing_later(job, texts):
        asked.append(texts)
        if len(asked) > 4 and "lda" in texts:
            raise LostError("its worker died")
        return classify(job, texts)

    monkeypatch.setattr(worker, "classify", crashing_later)
    board = inline.compare(classifiers=["knn", "lda", "svm"]).leaderboard
    assert asked[:4] == [["knn"], ["lda"], ["svm"], ["knn", "lda", "svm"]]
    assert board.groupby("classifier")["status"].agg(set).to_dict() == {
        "knn": {"ok"},
        "svm": {"ok"},
        "lda": {"its worker died"},
    }


def test_fusion_that_was_quick_and_then_loses_a_shared_call_is_run_apart(inline, monkeypatch):
    inline.add(*made_up())
    fit_transform, folds = PCA.fit_transform, []

    def dying_later(self, *arguments):
        folds.append(1)
        if len(folds) > 1:
            raise SystemExit
        return fit_transform(self, *arguments)

    def lost_on_exit(function):
        def call(*arguments):
            try:
                return function(*arguments)
            except SystemExit:
                raise LostError(f"died in {function.__name__}") from None

        return call

    monkeypatch.setattr(PCA, "fit_transform", dying_later)
    for name in ("fuse", "classify"):
        monkeypatch.setattr(worker, name, lost_on_exit(getattr(worker, name)))
    status = inline.compare(fusions="pca").leaderboard.set_index("candidate")["status"]
    assert status.to_dict() == {"left/knn": "ok", "right/knn": "ok", "pca/knn": "died in fuse"}
    assert len(folds) == 3


def test_shelf_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setitem(cache.LIMITS, "fused", 20_000)
    shelf = Shelf(tmp_path, "fused")
    for age, key in enumerate("abc"):
        shelf.put(key, CacheEntry({}, {"rows": np.zeros(1000)}))
        os.utime(shelf.folder / key, (age, age))
    shelf.get("a")
    shelf.trim()
    assert [key for key in "abc" if shelf.get(key)] == ["a", "c"]


def test_earlier_results_go_and_the_users_files_stay(tmp_path):
    folder.publish(tmp_path, {"summary.json": b"1", "figures/old.svg": b"1", "model/model.json": b"1"})
    (tmp_path / "figures" / "mine.svg").write_text("mine")
    folder.publish(tmp_path, {"summary.json": b"2"})
    shown = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("[!.]*")}
    assert shown == {"summary.json", "figures", "figures/mine.svg"}


def test_users_own_file_of_the_same_name_is_refused_before_any_work(inline):
    inline.add(*made_up())
    inline.out.mkdir()
    (inline.out / "folds.csv").write_text("mine")
    with pytest.raises(InputError, match=r"folds\.csv, which no comparison wrote"):
        inline.compare()
    assert not inline.calls
    assert list(contents(inline.out).values()) == [b"mine"]


def test_list_of_written_files_reaches_nothing_outside_the_folder(tmp_path):
    (out := tmp_path / "out").mkdir()
    (thesis := tmp_path / "thesis.txt").write_text("mine")
    (out / folder.MANIFEST).write_text(f"../thesis.txt\n{thesis}\n..")
    folder.publish(out, {"summary.json": b"1"})
    assert thesis.exists()


@pytest.mark.parametrize("writes", range(5))
def test_run_that_dies_while_writing_leaves_no_mix_and_no_summary(tmp_path, monkeypatch, writes):
    names, write, left = (
        ("summary.json", "folds.csv", "report.html"),
        folder.write_whole,
        iter(range(writes)),
    )
    folder.publish(tmp_path, dict.fromkeys(names, b"old"))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(folder, "write_whole", lambda *args: (next(left), write(*args)))
        folder.publish(tmp_path, dict.fromkeys(names, b"new"))
    assert b"old" not in contents(tmp_path).values()
    assert not (tmp_path / "summary.json").exists()
    folder.publish(tmp_path, dict.fromkeys(names, b"new"))
    assert (tmp_path / "summary.json").read_bytes() == b"new"
