"""Which rows the folds kept together and why. It claims only what was given or checked."""

from ...store.format.identity import IMPORTED
from .wording import Summary, join_words

CLASSES_NAMED = 12


def kept_together(summary: Summary) -> str:
    data, unit = summary["dataset"], summary["unit"]
    kind, grouping = data["group_kind"], data["grouping"]
    split = f"both sides of a split ({summary['protocol']})"
    if kind or grouping["found"]:
        kept = [f"{'image' if unit in (kind, 'patient') else unit}s of one {kind}"] if kind else []
        kept += [f"images that share {found['what']}" for found in grouping["found"]]
        sentences = [f"The {', '.join(kept)}, and {_copies(summary)}, never lay on {split}."]
    else:
        looked = (
            f", and none were found in {join_words(grouping['searched'], 'or')}"
            if grouping["searched"]
            else ""
        )
        parts = f"the parts of one {data['parts_of']} and " if data["parts_of"] else ""
        sentences = [
            f"Patients are unknown: none were given{looked}.",
            f"Only {parts}{_copies(summary)} were kept from lying on {split}.",
            f"If a patient gave several {unit}s, the score may be too high.",
        ]
    for found in grouping["found"]:
        sentences.append(
            f"The {found['groups']:,} groups from {found['what']} may be patients, because {found['why']}."
        )
    if grouping["ignored"]:
        sentences.append(
            f"As asked, {join_words(grouping['ignored'])} played no part in the search for patients."
        )
    return " ".join(sentences)


def class_groups(summary: Summary) -> str:
    counts = {entry["label"]: entry["groups"] for entry in summary["dataset"]["class_sizes"]}
    if len(counts) > CLASSES_NAMED:
        least, most = min(counts.values()), max(counts.values())
        return f"Each class has {least:,}{f' to {most:,}' if most > least else ''} groups."
    order = summary["grades"]["order"] if summary["grades"] else counts
    return "Groups in each class: " + ", ".join(f"{name} ({counts[name]:,})" for name in order) + "."


def _copies(summary: Summary) -> str:
    """The repeated rows that could be noticed."""
    if summary["dataset"]["copy_pairs"] is not None:
        return "copies of a picture"
    kinds = {view["identity"].get("kind") for view in summary["views"].values()}
    return "rows with identical features" if IMPORTED in kinds else "identical files"
