"""What a grouping's values look like. It sets how much evidence is needed, and decides nothing alone."""

import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise

import pandas as pd

from ..tabular.spelling import fold_name

_SAMPLE = 100
_DATE = re.compile(
    r"(?:^|\D)(?:(?:19|20)\d\d([-/._ ]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])"
    r"(?:[t ]\d\d?[: ]\d\d\S*(?: \d\d)?)?"
    r"|[0-3]?\d([-/. ])(?:[0-3]?\d|[a-z]{3})\2(?:19|20)\d\d|[0-3]?\d([/.])[0-3]?\d\3\d\d"
    r"|(?:19|20)\d\d[-/ ](?:0[1-9]|1[0-2]))$"
)
_MEASURE = re.compile(r"(?!20\d\d\.|.*\.20\d\d$)[-+]?\d*[.,]\d*[1-9]\d*|-\d+|\d+ ?(?:%|mm|cm|kg|y|yrs?)")
"""A number such as 17.2020 is a case of that year."""
MAGNIFICATION = re.compile(
    r"(?:mag\w*?[-_ ]?)?(?:\d{1,4}(?:[.,]\d)? ?[x×]|[x×] ?\d{1,4})"
    r"|(?:mag[a-z]*|obje[ck]ti[fv]e?|zoom)[-_ ]?\d+ ?x?",
    re.I,
)
_ORDINARY = re.compile(
    "age|alter|edad|eta|età|âge|idade|leeftijd|sex|gender|date|datum|fecha|data|year|jahr|day|month|time|stain|"
    "färbung|scanner|device|camera|gerät|site|centre|center|batch|charge|lot|lote|run|plate|score|grade|grad|"
    "grado|stage|stadium|subtype|type|typ|tipo|diagnosis|diagnose|locali[sz]ation|location|organ|"
    "magnification|zoom|width|height|size|weight|count|fold|reader|annotator|pathologist|operator|tile|frame"
)
_FINDING = re.compile(r"icd|icdo|p?tnm|snomed|gleason|figo|birads|bethesda|hpv|diagnos\w*|morpholog\w*")
"""These have many codes of their own, which are no ids."""
_PLACE = re.compile("hospital|clinic|klinik")
"""Ordinary too, but a hospital number is a patient's."""
_LETTERED = re.compile(r"(scanner|site|hospital|batch|centre|center|stain)[-_ ]?\w?|[xyz]")
_PERSON = re.compile("p|pt|pat|patient|subject|participant|donor|case|lesion|person|surname|nachname")
_NUMBER_OF = re.compile("id|no|nr|num|number|code")
_CODES_ARE_IDS = 12
"""From so many different codes on, they count as ids whatever their heading."""


class Kind(StrEnum):
    """In order: where two groupings have the same evidence, the earlier kind is taken."""

    CODE = "code"
    """`P-017` or `48100231`."""
    WORD = "word"
    """Surnames, or else subtypes and body sites."""
    NUMBER = "number"
    """Small whole numbers: patients counted from 1, or else ages and scores."""
    ORDINARY = "ordinary"
    """Dates, measurements, magnifications, and what is headed as an age, a scanner or the like."""


def kind_of_values(values: pd.Series, heading: str = "", last_words: pd.Series | None = None) -> Kind:
    """The kind of most of these distinct values. The start of a name is judged by its `last_words`."""
    step = max(1, len(values) // _SAMPLE)
    wholes = [fold_name(text).strip() for text in values.iloc[::step].tolist()]
    texts = wholes if last_words is None else last_words.iloc[::step].str.lower().tolist()
    words = re.findall(r"[^\W\d_]+", fold_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)))
    said = set(words)
    named = {word for word in said if not _NUMBER_OF.fullmatch(word)}
    if named and (all(map(_PERSON.fullmatch, named)) or _numbers_persons(words)):
        return Kind.CODE
    if any(map(_FINDING.fullmatch, said)) and not said & {"id", "no", "nr"}:
        return Kind.ORDINARY
    prefixes = [re.sub(r"[\W_]*\d+$", "", text) for text in texts]
    if (
        _most([_DATE.search(text) for text in wholes])
        or _most([_MEASURE.fullmatch(text) or MAGNIFICATION.fullmatch(text) for text in texts])
        or _most([_ORDINARY.fullmatch(prefix) or _LETTERED.fullmatch(prefix) for prefix in prefixes])
    ):
        return Kind.ORDINARY
    # Nobody pads an age in a table, but any number in a file's name may be padded.
    number = r"(?:0|[1-9]\d{0,2})(?:[.,]0+)?" if heading else r"0*\d{1,3}"
    if _most([re.fullmatch(number, text) for text in texts]):
        kind = Kind.NUMBER
    else:
        kind = Kind.CODE if _most([re.search(r"\d", text) for text in texts]) else Kind.WORD
    ordinary = any(map(_ORDINARY.fullmatch, said)) or (named == said and any(map(_PLACE.fullmatch, said)))
    is_id = (
        kind == Kind.CODE and len(values) >= _CODES_ARE_IDS and not _most([text.isdigit() for text in texts])
    )
    return Kind.ORDINARY if ordinary and not is_id else kind


def _numbers_persons(words: Sequence[str]) -> bool:
    """Whether a heading has `patient id` or the like in it, as `site_patient_id` does."""
    return any(_PERSON.fullmatch(first) and _NUMBER_OF.fullmatch(second) for first, second in pairwise(words))


def are_running_numbers(words: pd.Series) -> bool:
    """Whether these distinct words count pictures, as `007` or `img7` do and `p7` does not."""
    step = max(1, len(words) // _SAMPLE)
    found = [re.fullmatch(r"(\D*)(\d{1,9})", word) for word in words.iloc[::step].tolist()]
    numbers = [int(match[2]) for match in found if match and not _PERSON.fullmatch(match[1])]
    return len(numbers) == len(found) and max(numbers) - min(numbers) < 2 * len(words)


def _most(found: Sequence[object]) -> bool:
    return sum(map(bool, found)) > 0.6 * len(found)
