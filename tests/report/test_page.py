import os
import re
import shutil
import subprocess
from base64 import b64decode
from html import escape
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image

from fusebank.classifiers.registry import CLASSIFIERS, make_classifier
from fusebank.core.errors import InputError
from fusebank.evaluation.outcome import Candidate, Copy, Result
from fusebank.fusion.registry import make_fusion
from fusebank.report.figures.lettering import Lettering
from fusebank.report.methods_text import TUNED
from fusebank.report.page import write_report
from fusebank.report.paper_tables import Cell, PaperTable, latex
from tests.evaluation.outcomes import made_outcome, write_results

SCRIPT = "<script>alert(1)</script>"
LABELS = (
    SCRIPT,
    r"$\frac{a$",
    "_hidden",
    "宫颈癌",
    "lésion",
    "=1+1",
    "NA",
    "a\x01b",
    "{{ 7 * 7 }}",
    "x" * 90,
)
PATHS = (
    "/home/ann/Secret Study/a.png",
    r"C:\Users\ann\Secret\b.png",
    r"'\\\\nas\\Secret\\c.png'",
    "~/Secret/d.png",
    "file:///Users/o'brien/Secret/e.png",
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def page_of(outcome, out, thumbnail=None):
    write_results(outcome, out)
    return Page(write_report(out, thumbnail))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    outcome = made_outcome(LABELS, groups=6, classifiers=("svm(C=3)", "knn"))
    outcome.name = '"><img src=x>'
    outcome.selection.results.append(
        Result(Candidate(("resnet18",), "none", "lda"), f"No room in {PATHS[0]}")
    )
    outcome.selection.results[0].curves = {"training": [1, 0.5], "validation": [1, float("nan")]}
    outcome.selection.results[0].approximations = ["A kernel on 2,000 rows."]
    outcome.failed_files = {
        f"broken/{n}.png": f"cannot read {path}, try cca/svm" for n, path in enumerate(PATHS)
    }
    out = tmp_path_factory.mktemp("report")
    return page_of(outcome, out), out


def test_the_page_needs_nothing_from_outside_and_holds_no_pictures_of_the_data(hostile):
    page, _ = hostile
    assert all(link.startswith(("#", "data:image/svg+xml")) for link in page.links)
    assert "link" not in page.tags
    assert "not a medical device" in page.text


def test_labels_stay_text_in_the_page_and_its_figures(hostile):
    page, out = hostile
    assert page.tags.count("script") == 1
    assert all(label in page.text for label in LABELS)
    for name in ("confusion", "roc", "embedding"):
        drawing = ElementTree.parse(out / "figures" / f"{name}.svg").getroot()
        assert all(label in "".join(drawing.itertext()) for label in LABELS[:7])
        assert not drawing.findall(".//{*}script")


def test_every_figure_is_shown_and_saved_in_both_formats(hostile):
    page, out = hostile
    drawings = sorted((out / "figures").glob("*.svg"))
    shown = {b64decode(link.partition(",")[2]) for link in page.links if link.startswith("data:")}
    assert len(drawings) == 10
    # The page has the three shaded tables as tables.
    assert shown == {path.read_bytes() for path in drawings if not path.stem.startswith(("grid", "conf"))}
    for path in drawings:
        with Image.open(path.with_suffix(".png")) as picture:
            assert picture.width > 700


def test_failures_and_shortcuts_are_shown_without_the_authors_folders(hostile):
    page, _ = hostile
    assert "Secret" not in page.text
    assert page.text.count("try cca/svm") == len(PATHS)
    for text in ("No room in …/a.png", "file-5", "A kernel on 2,000 rows."):
        assert text in page.text


def test_the_methods_name_only_what_was_tuned(hostile):
    assert "we tuned the number of neighbours (knn). Other" in hostile[0].text


@pytest.mark.parametrize("name", [name for name, (_, option) in TUNED.items() if option])
def test_an_option_that_the_methods_call_tuned_is_left_open_by_default(name):
    method = make_classifier(name, seed=0) if name in CLASSIFIERS else make_fusion(name, widths=None, seed=0)
    assert method.get_params()[TUNED[name][1]] is None


def test_thumbnails_appear_on_request_where_the_image_is_at_hand(tmp_path):
    page = page_of(made_outcome(test=True), tmp_path, {"id1": b"jpeg"}.get)
    assert "data:image/jpeg;base64,anBlZw==" in page.links
    assert "not from the test images" in page.text


def test_one_faultless_candidate_with_fifty_classes_gets_only_the_figures_that_apply(tmp_path):
    classes = [f"c{number}" for number in range(50)]
    outcome = made_outcome(
        classes, groups=4, size=1, views=("v",), fusions=(), classifiers=("lda",), skill=lambda c: 20
    )
    outcome.embedding = outcome.leak = outcome.copies = None
    page = page_of(outcome, tmp_path)
    assert "100.0 %" in page.text
    assert "No search for copies was made" in page.text
    saved = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert saved == {"roc", "precision-recall", "calibration"}


def test_names_stay_distinct_when_shortened_or_undrawable():
    names = Lettering(frozenset("癌")).each(
        ["癌", "a" * 20 + "1" + "z" * 20, "a" * 20 + "2" + "z" * 20], "class"
    )
    assert names[0] == "class 1"
    assert len(set(names)) == 3
    assert max(map(len, names)) <= 30


def test_an_unfinished_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="finished comparison"):
        write_report(tmp_path)


def named_outcome():
    """Its files and patients have names, and so have its messages."""
    outcome = made_outcome(skill=lambda candidate: 1)
    rows = outcome.rows
    rows["path"] = "SurnameA/" + rows["id"] + "-scan.png"
    rows["group"] = rows["given_group"] = rows["group"].replace({"slide-0": "7", "slide-1": "SurnameB"})
    outcome.copies = [(Copy(rows["path"][0], "normal", "id0"), Copy("SurnameA/unlabelled.png", "", "x"))]
    outcome.failed_files = {"SurnameA/torn.png": "cannot read /data/SurnameA/torn.png"}
    outcome.warnings = ['The group "7" holds 7 rows.', "SurnameB is in both sets, as SurnameA/id5-scan.png."]
    return outcome


def test_the_page_names_no_file_or_patient_and_the_key_beside_it_does(tmp_path):
    page = page_of(named_outcome(), tmp_path)
    mailed = [tmp_path / "report.html", *tmp_path.glob("figures/*.svg"), *tmp_path.glob("tables/*")]
    for path in mailed:
        assert not re.search(r"SurnameA|SurnameB|slide-\d|torn\.png|-scan", path.read_text("utf-8"))
    key = pd.read_csv(tmp_path / "report-key.csv", dtype=str).set_index("path")
    assert f'The group "{key["group_code"][key["group"] == "7"].iloc[0]}" holds 7 rows.' in page.text
    assert f"as {key['code']['SurnameA/id5-scan.png']}." in page.text
    assert f"took no part: {key['code']['SurnameA/torn.png']}." in page.text


def test_names_are_shown_on_request(tmp_path):
    outcome = named_outcome()
    outcome.settings["show_names"] = True
    page = page_of(outcome, tmp_path)
    assert all(name in page.text for name in (*outcome.rows["path"], "SurnameB", "SurnameA/torn.png"))


def test_every_cell_of_the_matrix_leads_to_all_its_images_with_their_pictures(tmp_path):
    outcome = made_outcome("abc", groups=30, skill=lambda candidate: 0.5)
    outcome.settings["order"] = "c,a,b"
    page = page_of(outcome, tmp_path, lambda id: id.encode())
    html = (tmp_path / "report.html").read_text("utf-8")
    calls = pd.read_csv(tmp_path / "winner_predictions.csv").merge(
        pd.read_csv(tmp_path / "report-key.csv"), on="path"
    )
    for (label, predicted), rows in calls.groupby(["label", "predicted"]):
        cell = f"cell-{'cab'.index(label)}-{'cab'.index(predicted)}"
        listed = html.partition(f'id="{cell}"')[2].partition("</ul>")[0]
        shown = {
            (b64decode(jpeg).decode(), code)
            for jpeg, code in re.findall(r'base64,(.*?)".*?<b>(.*?)<', listed, re.S)
        }
        assert f"#{cell}" in page.links
        assert shown == set(zip(rows["id"], rows["code"], strict=True))
    assert set(pd.read_csv(tmp_path / "mistakes.csv")["path"]) == set(
        calls.query("label != predicted")["path"]
    )


def test_five_hundred_classes_give_a_small_page_with_the_commonest_confusions(tmp_path):
    classes = [f"class number {number}" for number in range(500)]
    outcome = made_outcome(classes, groups=4, size=1, views=("v",), fusions=(), classifiers=("lda",))
    outcome.winner.predicted[outcome.rows["label"] == classes[7]] = 9
    outcome.controls.results[1:], outcome.leak = [], None
    page = page_of(outcome, tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 1e6
    assert "class number 7, taken for class number 9: 4 images" in page.text


def test_the_tables_for_a_paper_hold_the_scores_and_keep_labels_as_text(hostile):
    _, out = hostile
    word = Page(out / "tables" / "per_class.html")
    assert "script" not in word.tags
    assert all(label in word.text for label in LABELS)
    line = pd.read_csv(out / "per_class.csv").iloc[0]
    low, high = (f"{100 * line[f'sensitivity_ci_{end}']:.1f}" for end in ("low", "high"))
    assert f"{100 * line['sensitivity']:.1f} ({low}–{high})" in word.text
    assert f"({low}--{high})" in (out / "tables" / "per_class.tex").read_text("utf-8")
    assert all("uncorrected" in path.read_text("utf-8") for path in out.glob("tables/*"))
    assert "failed" in Page(out / "tables" / "grid.html").text


def test_latex_runs_nothing_of_a_label():
    text = latex(PaperTable("95 %", ["a_b"], [[Cell("[1] \\input{x} & $5 --\n#")]]))
    assert r"{[}1{]} \textbackslash{}input\{x\} \& \$5 -{}-{} \# \\" in text
    assert r"\caption{95 \%}" in text
    assert r"a\_b" in text


def test_a_folder_of_another_version_keeps_its_page_and_gets_no_new_one(tmp_path):
    write_results(made_outcome(), tmp_path)
    (tmp_path / "report-data.json").write_text("{}")
    with pytest.raises(InputError, match="Repeat the comparison"):
        write_report(tmp_path)
    (tmp_path / "report.html").write_text("its own page")
    with pytest.warns(UserWarning, match="may name files and patients"):
        assert write_report(tmp_path).read_text() == "its own page"


@pytest.mark.parametrize(("columns", "named"), [(960, True), (512, False)])
def test_the_methods_name_the_richer_pooling_only_where_it_was_used(tmp_path, columns, named):
    outcome = made_outcome(views=("v",), fusions=(), classifiers=("lda",))
    outcome.views["v"] |= {"columns": columns, "identity": {"pool": "rich", "blocks": [448, 512]}}
    assert ("The stages of v were pooled" in page_of(outcome, tmp_path).text) == named


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_nothing_is_cut_off_on_a_phone_or_at_the_width_of_a_printed_page(hostile, tmp_path):
    page = escape((hostile[1] / "report.html").read_text("utf-8"))
    frames = "".join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in (375, 1000))
    measure = """onload = () => { document.body.innerText = [...frames_].map(({ contentDocument: page }) =>
        [...page.querySelectorAll("html, table, figure, th, td:not(.range, .wide)")].filter((part) =>
            part.scrollWidth > part.clientWidth + 2).length + " cut off").join(); };"""
    script = f'<script>const frames_ = document.querySelectorAll("iframe"); {measure}</script>'
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{frames}{script}', "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", (tmp_path / "frames.html").as_uri()]
    assert (
        ">0 cut off,0 cut off<" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    )
