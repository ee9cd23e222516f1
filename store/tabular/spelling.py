"""One spelling for each class, group and split, however people typed it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

NO_VALUE = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "none", "#n/a", "?", "-", "--", "unknown", "missing"}
)
"""What people and programs write in a cell that has no value, in lower case."""
_AS_FLOAT = re.compile(r"\d{1,18}[.,]0{1,2}|\d[.,]\d+e\+?[01]?\d", re.ASCII)
_NO_ID = NO_VALUE | {"ditto", "dito", "idem", "same", "tbd", "unbekannt", "k.a.", "inconnu", "desconocido"}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,'’]\d{3})+")
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff\u00ad"))
_SPLIT = re.compile(
    r"(?:(?P<prefix>.*)[-_ ])?(?:(?P<train>train(?:ing)?)|(?P<val>val|valid|validate|validation|dev)"
    r"|(?P<test>test(?:ing)?|hold[-_ ]?out))[-_ ]?(?:set|data|dataset|images|split)?",
    re.IGNORECASE,
)


def trim(text: str) -> str:
    """Without outer spaces, or the invisible marks that pasting leaves behind."""
    return (text if text.isascii() else text.translate(_INVISIBLE)).strip()


def fold_name(text: str) -> str:
    """What is the same for names that differ in letter case, or in how macOS composes accents."""
    return unicodedata.normalize("NFC", text).casefold()


def heading(text: str) -> str:
    """What is the same for `Patient ID`, `patient_id` and `patientId`."""
    return re.sub(r"[\W_]+", "", fold_name(text))


def tidy_labels(labels: Iterable[str]) -> list[str]:
    """Labels that differ only in letter case and spacing, all in their commonest spelling.

    `LSIL`, `lsil` and `LSIL ` become one. `007` and `7` stay two.
    """
    labels = list(labels)
    plain = {label: " ".join(unicodedata.normalize("NFC", trim(label)).split()) for label in set(labels)}
    counts = Counter(map(plain.__getitem__, labels))
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual.setdefault(label_key(label), label)
    tidy = {label: usual[label_key(text)] for label, text in plain.items()}
    return [tidy[label] for label in labels]


def label_key(label: str) -> str:
    """What is the same for the spellings of one class."""
    # Full-width letters and a closing full stop are habits of typing, and pandas writes the class 1 as 1.0.
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
    return (key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key) or label


def id_key(text: str) -> str:
    """What is the same for the spellings of one id: `101`, `101.0` and `00101`, or `P-07` and `p7`.

    Letter case, accents, spacing, punctuation and leading zeros do not count. Numbers stay apart, so that
    `1-12` is not `11-2`. An empty cell, a ditto mark, or a word such as `unknown` has the empty key.
    """
    plain = trim(text).casefold()
    if not plain.isascii():
        plain = unicodedata.normalize("NFKD", plain).translate(_ACCENTS)
        plain = unicodedata.normalize("NFC", plain).casefold()
    if plain in _NO_ID:
        return ""
    if _THOUSANDS.fullmatch(plain):
        return re.sub(r"\D", "", plain)
    if _AS_FLOAT.fullmatch(plain) and not (number := Decimal(plain.replace(",", "."))) % 1:
        return str(int(number))
    return " ".join(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", plain))


def tidy_ids(ids: Iterable[str]) -> list[str]:
    """The ids with one spelling for each key of `id_key`, the commonest, and nothing for `n/a`."""
    ids = list(ids)
    counts = Counter(ids)
    usual = {"": ""}
    tidy = {
        text: usual.setdefault(id_key(text), _plain_id(text))
        for text in sorted(counts, key=lambda text: (-counts[text], len(text), text))
    }
    return [tidy[text] for text in ids]


def _plain_id(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", trim(text)).split())
    return id_key(text) if _AS_FLOAT.fullmatch(text.lower()) and id_key(text).isdigit() else text


def split_named(text: str) -> str:
    """train, val or test for their usual spellings, and nothing for any other text."""
    match = _SPLIT.fullmatch(text.strip())
    return (match.lastgroup or "") if match else ""


def split_prefix(text: str) -> str:
    """`covid` for `covid_train`."""
    match = _SPLIT.fullmatch(text.strip())
    return (match and match["prefix"]) or ""
