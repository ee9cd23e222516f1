"""Cutting names such as `TCGA-AB-1234-01Z-DX1` into the parts that could stand for a patient."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Indices
from ..tabular.spelling import split_named

FROM_START, FROM_END = 8, 4
"""How many words are tried, counted from each end of the names."""
WORD, LEADING, TO_NUMBER = "word", "leading", "to first number"
_WITHIN_WORD = {
    "start": (r"^(\D*\d+).*$", r"\1"),
    "end": (r"^.*\d(\D+\d+)\D*$", r"\1"),
    "without last number": (r"^(.*\D)\d+$", r"\1"),
    "without last letter": (r"^(.*\d.*)[a-z]$", r"\1"),
    "last number": (r"^(?:.*\D)?(\d+)\D*$", r"\1"),
}
"""Parts of a word that has no separators: `p12` of `p12img3` or `img3p12`, `smith` of `smith3`,
and `12` of both `normal12` and `tumour12`."""
_BEFORE_COUNT = "without two digits"
"""The `101` of `10103`, the third picture of that patient."""
_CUTS = _WITHIN_WORD | {_BEFORE_COUNT: (r"^(.*\d)\d\d$", r"\1")}
_SAMPLE, _SEVERAL = 2000, 6


class NamePart(NamedTuple):
    """A place in the names, and what is cut out there."""

    place: int
    """The number of a word. A negative one counts from the end."""
    cut: str
    """WORD, LEADING (all up to and including the word), TO_NUMBER, or a part within the word."""

    def __str__(self) -> str:
        if self.cut in (LEADING, TO_NUMBER):
            return "the start"
        word = f"part {self.place + 1}" if self.place >= 0 else f"part {-self.place} from the end"
        return word if self.cut == WORD else f"a piece of {word}"


class Names:
    """Distinct names as words in lower case, whatever separates them."""

    def __init__(self, names: pd.Series) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        spaced = pc.replace_substring_regex(pa.array(names.str.lower()), r"[^\pL\pN\pM]+", " ")
        self.text = pd.Series(pc.ascii_trim(spaced, " "), dtype="str")
        self._lists = pc.split_pattern(pa.array(self.text).cast(pa.string()), " ")
        self._counts: Indices = np.asarray(pc.list_value_length(self._lists))
        self._starts = np.cumsum(self._counts) - self._counts
        self._words = pd.Series(pc.list_flatten(self._lists), dtype="str")

    def cut(self, part: NamePart) -> pd.Series:
        """That part of each name, or nothing where the name is too short."""
        if part.cut == TO_NUMBER:
            return self.text.str.replace(*_WITHIN_WORD["start"], regex=True)
        place = np.full(len(self._counts), part.place) + (self._counts if part.place < 0 else 0)
        there = (place >= 0) & (place < self._counts)
        if part.cut == LEADING:
            return self._leading(np.where(there, place + 1, 0))
        words = self._words.take(np.where(there, self._starts + place, 0)).reset_index(drop=True)
        words = words.where(there, "")
        return words if part.cut == WORD else words.str.replace(*_CUTS[part.cut], regex=True)

    def _leading(self, counts: Indices) -> pd.Series:
        """The first so many words of each name."""
        import pyarrow as pa
        import pyarrow.compute as pc

        ends = np.cumsum(counts)
        taken = np.arange(ends[-1]) + np.repeat(self._starts - (ends - counts), counts)
        lists = pa.ListArray.from_arrays(np.r_[0, ends].astype(np.int32), self._lists.values.take(taken))
        return pd.Series(pc.binary_join(lists, " "), dtype="str")

    @cached_property
    def _sample(self) -> "Names":
        if len(self.text) <= _SAMPLE:
            return self
        return Names(self.text.sample(_SAMPLE, random_state=0))

    def parts(self) -> Iterator[NamePart]:
        """The parts worth trying, the plainest first. A sample tells which would only repeat another."""
        sample, longest = self._sample, int(self._counts.max())
        places = list(range(min(longest, FROM_START)))
        uneven = self._counts.min() < longest
        if uneven or longest > FROM_START:
            places += range(-1, -min(longest, FROM_END) - 1, -1)
        constant_so_far = True
        for place in places:
            words = sample.cut(NamePart(place, WORD))
            if words.nunique() == 1:
                constant_so_far &= not split_named(words.iloc[0])
                continue
            # `LAB_12` is the patient as the user knows it, and is not another hospital's `CLINIC_12`.
            if not constant_so_far or place < 0:
                yield NamePart(place, WORD)
            yield NamePart(place, LEADING)
            constant_so_far = False
            for cut in _WITHIN_WORD:
                pieces = sample.cut(NamePart(place, cut))
                if pieces.nunique() > 1 and (pieces != words).any():
                    yield NamePart(place, cut)
            if _end_in_counts(words):
                yield NamePart(place, _BEFORE_COUNT)
        yield NamePart(0, TO_NUMBER)

    def ends_with(self, part: NamePart) -> bool:
        """Whether most of the names end in that part."""
        sample = self._sample
        return np.mean(list(map(str.endswith, sample.text.tolist(), sample.cut(part).tolist()))).item() > 0.9

    def counts_again(self, part: NamePart) -> bool:
        """Whether what follows a leading part comes again and again, as when pictures are counted from 1."""
        sample = self._sample
        starts = sample.cut(part).tolist()
        rests = [name[len(start) :] for name, start in zip(sample.text.tolist(), starts, strict=True)]
        return 1 < len(set(rests)) <= len(rests) / 3


def _end_in_counts(words: pd.Series) -> bool:
    """Whether several numbers are each followed by a low count of two digits. Serial numbers run up to 99."""
    are_dates = words.str.contains(r"(?:19|20)\d\d[01]\d[0-3]\d$").all()
    if are_dates or not words.str.contains(r"\d{3}$").all():
        return False
    endings = words.drop_duplicates().str[-2:]
    return words.str[:-2].nunique() >= _SEVERAL and endings.nunique() > 1 and (endings < "50").mean() > 0.95
