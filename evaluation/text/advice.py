"""What to do next: which methods to keep, whether a quicker model will do, and whether to label more."""

from math import ceil

from ...core.errors import counted
from .wording import Summary, gain_with_interval, group_noun, join_words, points

AVERAGED_OVER = {
    "fusion": "the classifiers",
    "classifier": "the fusions and views",
    "pooling": "the rest of the grid",
}


def method_advice(summary: Summary) -> dict[str, str]:
    """By kind of method, where there were several. None is advised if even the winner may be guessing."""
    advice = {}
    if summary["best"]["corrected_ci_low"] <= summary["chance"]:
        return advice
    for kind, others in AVERAGED_OVER.items():
        lines = [line for line in summary["effects"] if line["kind"] == kind]
        if len(lines) < 2:
            continue
        first, *tied = [line["name"] for line in lines if line["tied_with_best"]]
        behind = [line["name"] for line in lines if not line["tied_with_best"]]
        text = f"Averaged over {others}, the best {kind} is {first}"
        if not behind:
            advice[kind] = f"{text}, but no other is clearly behind it, so any will do."
            continue
        text += (
            f", and {join_words(tied)} cannot be told from it. Use any of these." if tied else ". Use that."
        )
        if (own := summary["best"][kind]) in behind:
            behind.remove(own)
            text += f" Keep {own} only as {summary['best']['candidate']}."
        if behind:
            subject = "it is" if len(behind) == 1 else "they are"
            text += f" Drop {join_words(behind)}: on average {subject} clearly behind."
            rivals = [line for line in lines if line["name"] in behind and line["best_is_tied"]]
            if rival := max(rivals, key=lambda line: line["best_score"], default=None):
                text += f" {rival['best_candidate']} ties with the winner, but one pairing may be lucky."
        advice[kind] = text
    return advice


def quicker_advice(summary: Summary) -> str | None:
    if not (found := summary["quicker"]):
        return None
    return (
        f"If time matters, {found['candidate']} is {found['times_quicker']:.0f} times as quick as the winner "
        f"and loses at most {ceil(1000 * found['loss_at_most']) / 10:.1f} points, with 95 % confidence."
    )


def learning_advice(summary: Summary) -> str | None:
    """Judged by the last doubling of the data, as the next one usually gains no more than that."""
    if not summary["learning_curve"]:
        return None
    *smaller, whole = summary["learning_curve"]
    half = min(smaller, key=lambda line: abs(2 * line["groups"] - whole["groups"]))
    noun = group_noun(summary["dataset"])
    gain = {"difference": half["gain"], "ci_low": half["gain_ci_low"], "ci_high": half["gain_ci_high"]}
    step = f"Going from {half['groups']:,.0f} to {counted(round(whole['groups']), f'training {noun}')}"
    if gain["ci_low"] > 0:
        verdict = f"The score is still rising, so labelling more {noun}s should pay."
    else:
        most = points(max(gain["ci_high"], 0)).removeprefix("+")
        verdict = f"That is no clear rise. Expect no more than {most} points from twice as many {noun}s."
    return f"{step} changed the score by {gain_with_interval(gain)}. {verdict}"
