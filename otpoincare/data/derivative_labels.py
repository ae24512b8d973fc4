"""Which derivative each column of a labelled table holds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from otpoincare.core.arrays import Indices
from otpoincare.data.names import (
    Names,
    describe_strays,
    differ_in_numbers,
    is_default,
    is_numbered,
    listing,
    match_labels,
    numbered_names,
)
from otpoincare.data.spelling import Vocabulary, split_unit

_ARGUMENT = "gradientSample"
#: What says "derivative" in a label, the longest spellings first.
_MARK = r"(?:gradient|grad|derivative|deriv|sensitivity|sens|jacobian|jac|wrt|[gjd∂∇])"
_GAP = r"[\s_./:,|\-]"
_LEADING_MARK = re.compile(rf"{_MARK}{_GAP}*", re.IGNORECASE)
_MARK_WORD = re.compile(rf"(?:^|{_GAP}+){_MARK}(?={_GAP}|$)", re.IGNORECASE)
_MARK_OF_BRACKETS = re.compile(rf"(?<![^\W_])({_MARK})[\[(]([^][()]*)[\])]", re.IGNORECASE)
_BRACKETS = re.compile(r"\[[^][]*\]|\([^()]*\)")
_QUOTIENT = re.compile(r"[d∂].*?/\s*[d∂]_?(.+)", re.IGNORECASE)
#: What stands before the input in "dy/dx", "d_y/d_x" or "DyDx". The group is the output.
_LEIBNIZ = re.compile(rf"[d∂]_?(.*?)(?:{_GAP}+[d∂][\s_]?|[d∂])", re.IGNORECASE)
#: No derivative has a longer label, so a whole header read as one label costs little.
_LONGEST = 200


class Derivatives(NamedTuple):
    """The output and the input of each column, the number of outputs, and what was assumed."""

    outputs: Indices
    inputs: Indices
    output_count: int
    notes: tuple[str, ...]


class _Derivative(NamedTuple):
    """The text that stands for the output, which may be empty, and the place of the input."""

    output: str
    input: int


def match_derivatives(
    labels: Names, spellings: Sequence[Names], outputs: Names | None
) -> Derivatives | None:
    """Match labels such as "dy/dx", "DyDx", "gx" or "d_x". None if they only count the columns.

    `spellings` holds the names of the inputs, then their synonyms.
    """
    names = spellings[0]
    dimension, known_outputs = len(names), Vocabulary(outputs or ())
    found = _parse_all(labels, Vocabulary(*spellings), known_outputs)
    # "X1" may be the first input or the second, unless "X0" is there too.
    if is_default(names) and not (all(found) and any(each and not each.input for each in found)):
        written = _written_inputs(labels)
        counted = written or tuple(dict.fromkeys(labels))
        if differ_in_numbers(counted) and not is_numbered(counted):
            raise _refusal(f"({listing(labels)}) are out of order, and the inputs have no names")
        if len(written) != dimension:
            return None
        found = _parse_all(labels, Vocabulary(written), known_outputs)
    derivatives = [each for each in found if each]
    if len(derivatives) == len(labels):
        return _place(labels, derivatives, dimension, outputs)
    is_in_place = all(
        not each or each.input == column % dimension for column, each in enumerate(found)
    )
    if is_in_place and (is_numbered(labels) or len(labels) == 1):
        return None
    strays = [label for label, each in zip(labels, found, strict=True) if not each]
    raise _refusal(f"({listing(strays)}) name none of the inputs ({listing(names)})")


def _refusal(cause: str) -> ValueError:
    return ValueError(
        f"The columns of {_ARGUMENT} cannot be matched by name: {cause}. Label each as "
        "d<output>/d<input>, or pass a plain array in the order of the outputs and inputs, with "
        "NaN for unknown derivatives."
    )


def _written_inputs(labels: Names) -> Names:
    """The inputs as labels of the form "dy/dx" call them, in their order of appearance."""
    quotients = [_QUOTIENT.fullmatch(split_unit(label)[0].strip()) for label in labels]
    return tuple(dict.fromkeys(each[1] for each in quotients if each)) if all(quotients) else ()


def _parse_all(labels: Names, inputs: Vocabulary, outputs: Vocabulary) -> list[_Derivative | None]:
    if len(labels) == 1:
        # A file read with the wrong separator has its whole header for the label of one column.
        parts = re.split(r"[,;|\s]+", _BRACKETS.sub("", labels[0][:_LONGEST]))
        if sum(_parse(part, inputs, outputs) is not None for part in parts) > 1:
            return [None]
    return [_parse(label, inputs, outputs) for label in labels]


def _parse(label: str, inputs: Vocabulary, outputs: Vocabulary) -> _Derivative | None:
    """Cut the label before the name of an input, at the place that explains the most of it."""
    text = _MARK_OF_BRACKETS.sub(r"\1\2", label[:_LONGEST].strip())
    readings = []
    for cut in sorted(set(_cuts(text))):
        head, tail = text[:cut], text[cut:]
        place = inputs.find_leading(tail)
        if place is None:
            continue
        leibniz = _LEIBNIZ.fullmatch(head)
        output = leibniz[1] if leibniz else _output_text(head, outputs)
        is_output_known = not output or outputs.find_whole(output) is not None
        is_whole = inputs.find_whole(tail) is not None
        if not output and not is_whole:  # The output may come last, as in "E/sag".
            last = re.split(_GAP, split_unit(tail)[0].strip())[-1]
            output = last if outputs.find_whole(last) is not None else ""
        readings.append(((bool(leibniz), is_output_known, is_whole), _Derivative(output, place)))
    return max(readings, key=lambda reading: reading[0])[1] if readings else None


def _cuts(text: str) -> Iterator[int]:
    """Where the name of the input may begin. It is never within brackets, which hold units."""
    text = _BRACKETS.sub(lambda brackets: "#" * len(brackets[0]), text)
    if _QUOTIENT.fullmatch(text):
        patterns = [r"/\s*", r"/\s*[d∂]"]
    else:
        patterns = ["^", f"^{_LEADING_MARK.pattern}", f"{_GAP}+", f"{_GAP}[d∂]"]
        patterns += ["[d∂]"] if text.startswith(("d", "D", "∂")) else []
    for pattern in patterns:
        yield from (match.end() for match in re.finditer(pattern, text, re.IGNORECASE))


def _output_text(head: str, outputs: Vocabulary) -> str:
    """What names the output before the input, without the marks of a derivative."""
    bare = re.sub(rf"^{_GAP}+|{_GAP}+$", "", _MARK_WORD.sub("", head))
    texts = (re.sub(rf"{_GAP}+$", "", head), bare, re.sub("^[dD∂]", "", bare))
    return next((text for text in texts if outputs.find_whole(text) is not None), bare)


def _place(
    labels: Names, derivatives: list[_Derivative], dimension: int, outputs: Names | None
) -> Derivatives:
    texts = tuple(dict.fromkeys(each.output for each in derivatives if each.output))
    notes: tuple[str, ...] = ()
    if texts:
        outputs = outputs or numbered_names("y", len(texts))
        places, notes = _place_outputs(texts, outputs)
        if len(outputs) > 1 and not all(each.output for each in derivatives):
            raise _refusal(f"only some of ({listing(labels)}) name an output")
        rows = [places.get(each.output, 0) for each in derivatives]
    else:
        rows = _count_repeats([each.input for each in derivatives])
        outputs = outputs or numbered_names("y", max(rows) + 1)
        if len(outputs) > 1 and (len(labels) != len(outputs) * dimension):
            raise _refusal(f"({listing(labels)}) name none of the outputs ({listing(outputs)})")
    cells = [
        (min(row, len(outputs) - 1), each.input)
        for row, each in zip(rows, derivatives, strict=True)
    ]
    counts = Counter(cells)
    if len(counts) < len(cells):
        twins = [label for label, cell in zip(labels, cells, strict=True) if counts[cell] > 1]
        raise _refusal(f"several of ({listing(twins)}) stand for the same derivative")
    of_outputs, of_inputs = np.array(cells).T
    return Derivatives(of_outputs, of_inputs, len(outputs), notes)


def _place_outputs(texts: Names, outputs: Names) -> tuple[dict[str, int], tuple[str, ...]]:
    vocabulary = Vocabulary(outputs)
    found = {text: vocabulary.find_leading(text) for text in texts}
    places = {text: place for text, place in found.items() if place is not None}
    if len(places) == len(texts) and (0 in places.values() or not is_default(outputs)):
        return places, ()
    if len(texts) != len(outputs):
        raise _refusal(
            f"they speak of ({listing(texts)}), and the outputs are ({listing(outputs)})"
        )
    match = match_labels(texts, outputs, _ARGUMENT)
    places = {texts[column]: place for place, column in enumerate(match.order)}
    # The y of "dy/dx" is a symbol for the one output, whatever its name.
    if not match.strays or len(texts) == len(texts[0]) == 1:
        return places, ()
    return places, (describe_strays(texts, outputs, match.strays, _ARGUMENT),)


def _count_repeats(places: list[int]) -> list[int]:
    """How often each place has come before. Labels with no output give one after the other."""
    seen: Counter[int] = Counter()
    counts = []
    for place in places:
        counts.append(seen[place])
        seen[place] += 1
    return counts
