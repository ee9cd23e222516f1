"""Codes that stand for files and patients in the page, which is made to be mailed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..outcome import Outcome

SHORTEST_BARE_NAME = 4


@dataclass(frozen=True)
class Codes:
    outcome: Outcome

    @cached_property
    def key(self) -> pd.DataFrame:
        """`code`, `path`, `box`, `group_code` and `group`: the outcome's rows in order, then other files."""
        outcome, rows = self.outcome, self.outcome.rows.reset_index(drop=True)
        groups = pd.factorize(rows["group"])[0]
        known = pd.DataFrame(
            {
                "code": _numbered_names(outcome.unit, len(rows)),
                "path": rows["path"],
                "box": rows["box"],
                "group_code": np.array(_numbered_names("group", groups.max() + 1))[groups],
                "group": rows["group"],
            }
        )
        named = [*outcome.failed_files, *(copy.path for pair in outcome.copies or [] for copy in pair)]
        others = sorted(set(named) - set(rows["path"].tolist()))
        if not others:
            return known
        files = pd.DataFrame({"code": _numbered_names("file", len(others)), "path": others})
        return pd.concat([known, files], ignore_index=True).fillna("")

    @property
    def show_names(self) -> bool:
        return bool(self.outcome.settings.get("show_names"))

    @cached_property
    def shown(self) -> pd.DataFrame:
        """What the page calls each row of the key: its `name`, and its `group`."""
        key = self.key
        if not self.show_names:
            return pd.DataFrame({"name": key["code"], "group": key["group_code"]})
        return pd.DataFrame({"name": (key["path"] + " " + key["box"]).str.strip(), "group": key["group"]})

    def files(self, paths: Iterable[str]) -> list[str]:
        """What the page calls these files."""
        return [path if self.show_names else self._by_name[path] for path in paths]

    def hide(self, texts: list[str]) -> list[str]:
        """Messages with a code for each name of a file or a group.

        A name that may be a number or an ordinary word, such as `7` or `low`, counts only in double quotes.
        """
        joined = "\n".join(texts)
        if self.show_names or not joined:
            return texts
        public = {*self.outcome.classes, *self.outcome.views, self.outcome.name}
        names = sorted(
            (n for n in self._by_name if n and n in joined and n not in public), key=len, reverse=True
        )
        if not names:
            return texts
        patterns = [
            rf"(?<!\w){re.escape(name)}(?!\w)" if _distinctive(name) else rf'(?<="){re.escape(name)}(?=")'
            for name in names
        ]
        pattern = re.compile("|".join(patterns))
        return [pattern.sub(lambda found: self._by_name[found[0]], text) for text in texts]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        """The code of a path, of its last part, and of a group under its given and its merged name."""
        paths, codes, groups = (self.key[name].tolist() for name in ("path", "code", "group_code"))
        rows = self.outcome.rows
        pairs = [
            *zip(paths, codes, strict=True),
            *zip(rows["group"].tolist(), groups, strict=False),
            *zip(rows["given_group"].tolist(), groups, strict=False),
            *zip(rows["slide"].tolist(), codes if self.outcome.unit == "slide" else groups, strict=False),
            *((path.rpartition("/")[2], code) for path, code in zip(paths, codes, strict=True)),
        ]
        return dict(reversed(pairs))


def _numbered_names(noun: str, count: int) -> list[str]:
    return [f"{noun}-{number:0{len(str(count))}}" for number in range(1, count + 1)]


def _distinctive(name: str) -> bool:
    ordinary = (name.isalpha() and name.islower()) or re.fullmatch(r"\d{,4}([.,]\d+)*", name)
    return not ordinary and (len(name) >= SHORTEST_BARE_NAME or any(map(str.isdigit, name)))
