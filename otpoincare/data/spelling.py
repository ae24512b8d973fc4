"""The ways in which a label may spell a name."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

_UNIT = re.compile(r"(?<=.)(\[(?!\d+\])[^][]*\]|\((?!\d+\))(?:[^()]|\([^()]*\))*\))\s*$")
_SPACING = re.compile(r"[\s_.\-\ufeff]|[\[(](?=\d+[\])])|(?<=\d)[\])]")
_WORD = re.compile(r"[^\W_]+")
#: Names are sought among so many words of a label, which bounds the work on a long one.
_MOST_WORDS = 12

_Places = dict[tuple[int, str], int | None]


def split_unit(label: str) -> tuple[str, str]:
    """The label without the unit that ends it in brackets, and that unit. An index is no unit."""
    unit = _UNIT.search(label)
    return (label[: unit.start()], "".join(unit[1][1:-1].split())) if unit else (label, "")


def loosest_spelling(text: str) -> str:
    """What is left of the text when case and spacing do not count."""
    return _compact(text).casefold()


class Vocabulary:
    """Finds the place of the name that a label stands for. Several lists give synonyms.

    The closest spelling wins, and one that two names share stands for neither. So case is ignored
    unless it tells names apart, and likewise spacing and units.
    """

    def __init__(self, *lists: Sequence[str]) -> None:
        self._whole: _Places = {}
        self._stems: _Places = {}
        for names in lists:
            for place, name in enumerate(names):
                for places, text in ((self._whole, name), (self._stems, split_unit(name)[0])):
                    for key in _spellings(text):
                        places[key] = place if places.get(key, place) == place else None

    def find_whole(self, label: str) -> int | None:
        """The name that the whole label spells, but for a unit in brackets."""
        whole, stem = _spellings(label), _spellings(split_unit(label)[0])
        for places, keys in ((self._whole, whole + stem), (self._stems, stem)):
            for key in keys:
                if key in places:
                    return places[key]
        return None

    def find_leading(self, label: str) -> int | None:
        """The name with which the label begins, as in "F_kN"."""
        return self._first(label, 1)

    def find(self, label: str) -> int | None:
        """The first name among the label's words, as in "load F"."""
        return self._first(label, _MOST_WORDS)

    def _first(self, label: str, starts: int) -> int | None:
        places = map(self.find_whole, _phrases(label, starts))
        return next((place for place in places if place is not None), None)


def _compact(text: str) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", text))


def _spellings(text: str) -> list[tuple[int, str]]:
    """From the strictest to the loosest."""
    compact = _compact(text)
    return list(enumerate((text.strip(), compact, compact.casefold()))) if compact else []


def _phrases(label: str, starts: int) -> Iterator[str]:
    """The label, then its runs of words from the first few: the earliest and longest first."""
    yield label
    stem = split_unit(label)[0]
    words = list(_WORD.finditer(stem))[:_MOST_WORDS]
    for first, word in enumerate(words[:starts]):
        for last in reversed(words[first:]):
            yield stem[word.start() : last.end()]
