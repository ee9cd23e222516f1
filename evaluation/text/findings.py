"""A comparison's findings in plain sentences, made from its summary."""

from collections.abc import Mapping
from typing import Any

from ...core.errors import counted, some
from ..outcome import NO_FUSION
from .advice import learning_advice, method_advice, quicker_advice
from .kept_together import class_groups, kept_together
from .wording import UNKNOWN_SITE, Summary, gain_with_interval, join_words, percent, with_interval


def findings(summary: Summary) -> dict[str, str]:
    """By topic, in the order in which they are printed. The first four are always there."""
    point, rows = summary["operating_point"], "test" if summary["test"] else "held-out"
    sentences = {
        "winner": _winner(summary),
        "score": _score(summary),
        "groups": f"{kept_together(summary)} {class_groups(summary)}",
        "fusing": _fusing(summary),
        "clinical": _clinical(summary),
        **method_advice(summary),
        "quicker": quicker_advice(summary),
        "operating_point": point and call_sentence(point, summary["unit"], rows),
        "grades": _grades(summary),
        "sites": _sites(summary),
        "learning": learning_advice(summary),
    }
    return {topic: text for topic, text in sentences.items() if text}


def _winner(summary: Summary) -> str:
    best, tried = summary["best"], summary["candidates"]
    views = some(best["views"], 10)
    what = f"{best['candidate']}, " + ("with no fusion" if best["fusion"] == NO_FUSION else f"on {views}")
    if tried["finished"] == 1:
        return f"The only candidate{' that finished' if tried['failed'] else ''} is {what}."
    ties = tried["tied_with_best"]
    rest = f"{counted(ties, 'other')} cannot be told from it" if ties else "It is clearly ahead of the rest"
    if 0 < (behind := tried["finished"] - 1 - ties) < tried["finished"] - 1:
        rest += f", and {behind:,} {'is' if behind == 1 else 'are'} clearly behind"
    return f"The best of {tried['finished']} candidates is {what}. {rest}."


def _score(summary: Summary) -> str:
    best, unit = summary["best"], summary["unit"]
    score = (
        f"{percent(best['corrected_balanced_accuracy'])} (95 % interval {percent(best['corrected_ci_low'])} "
        f"to {percent(best['corrected_ci_high'])}; chance is {percent(summary['chance'])})"
    )
    if summary["test"]:
        rows = counted(summary["test"]["images"], f"test {unit}")
        return f"Its balanced accuracy on {rows}, which played no part in choosing it, is {score}."
    if summary["candidates"]["finished"] == 1:
        return f"Its balanced accuracy on held-out {unit}s is {score}."
    return (
        f"Its balanced accuracy on held-out {unit}s, corrected for having been picked as the best, is "
        f"{score}. Uncorrected, it is {percent(best['balanced_accuracy'])}."
    )


def _fusing(summary: Summary) -> str:
    gain = summary["fusion"]
    if gain["verdict"] == "untested":
        return f"Whether fusing helps was not tested: {gain['reason']}."
    return _gain_sentence("Fusing", gain, "the best single view")


def _clinical(summary: Summary) -> str | None:
    if not (found := summary["clinical"]):
        return None
    pictures = _gain_sentence("Adding the pictures", found["pictures_add"], "the clinical facts alone")
    facts = _gain_sentence("Adding the clinical facts", found["clinical_adds"], "the pictures alone")
    return f"{pictures} {facts}"


def _gain_sentence(subject: str, gain: Mapping[str, Any], rival: str) -> str:
    verb = {"helped": "helped", "hurt": "did harm", "unclear": "made no clear difference"}[gain["verdict"]]
    size = gain_with_interval(gain, f"against {rival}")
    return f"{subject} {verb}: {size}, with both sides corrected for the pick."


def _grades(summary: Summary) -> str | None:
    if not (grades := summary["grades"]) or grades["weighted_kappa"] is None:
        return None
    kappa, low, high = (grades[f"weighted_kappa{end}"] for end in ("", "_ci_low", "_ci_high"))
    return (
        f"The weighted kappa over the ordered grades is {kappa:.2f} (95 % interval {low:.2f} to {high:.2f}), "
        f"and {with_interval(grades, 'far_errors')} of the predictions are more than one grade out."
    )


def _sites(summary: Summary) -> str | None:
    known = [line for line in summary["sites"] if line["site"] != UNKNOWN_SITE]
    if len(sites := sorted(known, key=lambda line: line["balanced_accuracy"])) < 2:
        return None
    worst, best = (
        f"{percent(line['balanced_accuracy'])} at {line['site']}" for line in (sites[0], sites[-1])
    )
    spread = f"Over the {len(sites):,} sites, the balanced accuracy runs from {worst} to {best}."
    if summary["test"]:
        return spread
    if summary["settings"].get("hold_out_sites"):
        return (
            f"Each site was scored by models that never saw it. {spread} That range says more about a new "
            "site than the interval above, which is for new patients of these sites."
        )
    return f"{spread} The sites were not held out. Pass --hold-out-sites to see whether the model travels."


def call_sentence(point: Mapping[str, Any], unit: str, rows: str) -> str:
    """What a yes-or-no call achieved. `point` is a summary's `operating_point`, and `rows` an adjective."""
    rule = "going by the predicted class"
    if wanted := point["target_sensitivity"]:
        rule = f"at a threshold chosen on other {unit}s for a sensitivity of {100 * wanted:g} %"
    share = f"{100 * point['prevalence']:.3g} %"
    positives = join_words(point["positive"], "or")
    assumed = f"If {share} of the population is positive"
    if not point["prevalence_given"]:
        assumed = f"Where {share} are positive, as here"
    return (
        f"For finding {positives}, {rule}, the sensitivity on the {rows} {unit}s is "
        f"{with_interval(point, 'sensitivity')} and the specificity {with_interval(point, 'specificity')}. "
        f"{assumed}, the PPV is {with_interval(point, 'ppv')} and the NPV is {with_interval(point, 'npv')}."
    )
