"""The `store` commands that check, tidy, remove and sync."""

import shlex
from dataclasses import asdict

from ...core.errors import InputError, counted, some
from ...store.feature_store import FeatureStore
from ...store.upkeep import compaction, pruning, removal, repair
from ...store.upkeep import sync as syncing
from ..terminal import Reply

LINES_SHOWN = 20


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - LINES_SHOWN
    return lines[:LINES_SHOWN] + ([f"There are {rest:,} more, which --json lists."] if rest > 0 else [])


def _unfinished_lines(reasons: list[str]) -> list[str]:
    if not reasons:
        return []
    return ["The removal is not complete. Mend the following, then run this again.", *_first(reasons)]


def verify(store: str | None = None) -> Reply:
    found = repair.verify(FeatureStore(store).storage)
    checked = f"Checked {counted(found.segments, 'segment')} and {counted(found.versions, 'dataset version')}"
    verdict = counted(len(found.problems), "problem") if found.problems else "all sound"
    lines = [*_first(found.notes), *found.problems, f"{checked}: {verdict}."]
    return Reply({"ok": not found.problems} | asdict(found), lines, int(bool(found.problems)))


def compact(store: str | None = None, grace: float = compaction.GRACE_SECONDS) -> Reply:
    if not grace >= 0:
        raise InputError("--grace is a number of seconds, 0 or more.")
    done = compaction.compact(FeatureStore(store).storage, grace=grace)
    lines = [f"Merged {done.merged:,} segments into {done.written:,}."]
    if done.incomplete:
        lines += [
            "The store is incomplete, so nothing was cleared away. If a copy is still arriving, wait for it.",
            *_first(done.incomplete),
        ]
    else:
        lines[0] += f" Deleted {done.deleted:,} replaced segments and {done.leavings:,} leftover files."
    if done.waiting:
        lines.append(
            f"{done.waiting:,} replaced segments stay until a compaction {grace:g} s or more from now."
        )
    return Reply(
        asdict(done), lines + _unfinished_lines(done.unfinished), int(done.unusable or bool(done.unfinished))
    )


def _if_same_person(dataset: str, group: str) -> str:
    command = shlex.join(["fusebank", "store", "rm", dataset, "--group", group])
    return f"If that is the same person, run `{command}`."


def remove(name: str, store: str | None = None, **named: list[str]) -> Reply:
    done = removal.remove(FeatureStore(store).storage, name, **named)
    what = f"{done.what}: {some(done.paths)}" if done.paths else done.what
    lines = [f"Began to remove {what}." if done.unfinished else f"Removed {what}."]
    if not what:
        lines = ["These had been removed before."]
    if done.copies_left:
        lines.append(f"Copies of them remain, as they were not named: {some(done.copies_left, 20)}.")
    for group, datasets in done.namesakes.items():
        lines += [
            f"The dataset {other} also has a patient called {group}, with other images, which stay. "
            + _if_same_person(other, group)
            for other in datasets
        ]
    lines += [
        f"The dataset {other} had some of these images in the group {group}, whose other images stay. "
        + _if_same_person(other, group)
        for other, groups in done.aliases.items()
        for group in groups
    ]
    if done.unread:
        lines.append(
            f"An image that was only in {some(done.unread)} could not be looked for: that table is lost."
        )
    lines += [*_unfinished_lines(done.unfinished), done.note]
    return Reply({"complete": not done.unfinished} | asdict(done), lines, int(bool(done.unfinished)))


def prune(name: str, keep: int, store: str | None = None) -> Reply:
    done = pruning.prune(FeatureStore(store).storage, name, keep)
    line = f"Dropped {counted(len(done.dropped), 'old version')} of {name}, and kept {len(done.kept):,}."
    return Reply(asdict(done), [line, *_unfinished_lines(done.unfinished)], int(bool(done.unfinished)))


def sync(
    source: str, target: str, dataset: str | None = None, delete: bool = False, store: str | None = None
) -> Reply:
    there = FeatureStore(target)
    done = syncing.sync(FeatureStore(source).storage, there.storage, dataset, delete=delete)
    lines = [
        f"Copied {counted(done.rows, 'feature row')}, {counted(done.versions, 'dataset version')} "
        f"and {counted(done.removals, 'removal')}."
    ]
    lines += [f"Applied the removal of {what}." for what in done.applied]
    lines += [f"Deleted from {name}: {some(paths, 20)}." for name, paths in done.deleted.items()]
    lines += [
        f"{source} has removed {what}, which {target} keeps. Pass --delete to remove it there too."
        for what in done.held_back
    ]
    lines += [
        f"{name} was not copied, as it was removed from {target}. "
        f"Pass --dataset {shlex.quote(name)} to get it back."
        for name in done.left_out
    ]
    if there.storage.exists and (forked := {entry["name"] for entry in there.ls() if entry["heads"] > 1}):
        lines.append(
            f"{some(sorted(forked))} changed on both sides. Both versions are kept: see `fusebank store ls`."
        )
    return Reply(asdict(done), lines + _unfinished_lines(done.unfinished), int(bool(done.unfinished)))
