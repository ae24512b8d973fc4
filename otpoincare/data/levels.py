"""Columns of text as categorical inputs."""

import re
from collections import Counter
from typing import Any

import numpy as np
import openturns as ot
from numpy.typing import NDArray

from otpoincare.core.arrays import Array
from otpoincare.core.categories import Category
from otpoincare.data.cells import as_number, describe_text
from otpoincare.data.names import Names, listing
from otpoincare.data.spelling import loosest_spelling

#: Text with no letter but an exponent's, a spreadsheet's error, or several cells in one.
_SPOILT_NUMBER = re.compile(r"[\W\d_]*(\d\.?[eEdD][-+]?\d[\W\d_]*)*|#[A-Z/0]+[!?]|.*[;\t].*")
_LEADING_NUMBER = re.compile(r"[^\w]*\d")
_DECLARE = "If the column holds the levels of a categorical input, make it a pandas Categorical."


def has_levels(law: ot.Distribution | None, index: int) -> bool:
    """Whether a law is given, and is discrete in this input."""
    return law is not None and bool(law.getMarginal(index).isDiscrete())


def read_levels(
    column: NDArray[Any],
    declared: list[Any] | None,
    index: int,
    name: str,
    law: ot.Distribution | None,
) -> tuple[Category, Array]:
    """The category that a column of text stands for, and the code of each run."""
    place = f"Column {name!r} of inputSample"
    texts = [_text(cell) for cell in column]
    counts = Counter(texts)
    if "" in counts:
        raise ValueError(
            f"{place} has no label in rows {listing([r for r, t in enumerate(texts) if not t])}. "
            "pandas reads 'None' and 'NA' as missing, unless keep_default_na=False."
        )
    if declared is None:
        _check_no_numbers(texts, counts, name)
        _check_levels(counts, place)
    labels = tuple(sorted(counts) if declared is None else dict.fromkeys(map(_text, declared)))
    if law is None:
        # A category that no run has is no level, but the others keep the codes of pandas.
        codes = {label: float(code) for code, label in enumerate(labels) if label in counts}
    else:
        codes = _codes_of_law(labels, counts, law, index, place)
        if declared is None:
            _check_order_is_free(labels, law, index, place)
    _check_numerals(codes, place)
    category = Category(index, np.array(list(codes.values())), tuple(codes))
    return category, np.array([codes[text] for text in texts])


def encode_labels(column: NDArray[Any], category: Category, place: str) -> Array:
    """The codes of a column that holds labels, or codes already."""
    codes = dict(zip(category.labels, category.codes.tolist(), strict=True))
    found = [codes.get(_text(cell), None if isinstance(cell, str) else cell) for cell in column]
    unknown = [repr(_text(x)) for x, code in zip(column, found, strict=True) if code is None]
    if unknown:
        raise ValueError(
            f"{place} holds {listing(list(dict.fromkeys(unknown)), 5)}, but its levels are "
            f"{listing([repr(label) for label in category.labels])}."
        )
    return np.array(found, dtype=object)


def _text(cell: Any) -> str:
    """Empty for a missing cell. The word "none" is a label like any other."""
    text = str(cell).strip()
    is_missing = not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT")
    return "" if is_missing or text == "#N/A" else text


def _check_no_numbers(texts: list[str], counts: Counter[str], name: str) -> None:
    """Refuse numbers that a header, a bad cell, a unit or decimal commas have turned to text."""
    numbers = {text: as_number(text) for text in counts}
    has_number = any(number is not None and np.isfinite(number) for number in numbers.values())
    words = [text for text in counts if numbers[text] is None]
    if not has_number and not all(map(_LEADING_NUMBER.match, words)):
        words = list(filter(_SPOILT_NUMBER.fullmatch, words))
    if words:
        fault = describe_text(words[0], texts.index(words[0]), name, "inputSample")
        raise ValueError(f"{fault} {_DECLARE}")


def _check_levels(counts: Counter[str], place: str) -> None:
    """Refuse text that names the runs, and levels that may be one level spelt twice."""
    singles = [text for text, count in counts.items() if count == 1]
    if len(singles) > counts.total() / 2:
        raise ValueError(
            f"{place} holds another text in most rows ({listing(singles, 3)}), as an index column "
            f"or a file read with the wrong separator does. {_DECLARE}"
        )
    folded = Counter(map(loosest_spelling, counts))
    twins = [repr(text) for text in counts if folded[loosest_spelling(text)] > 1]
    if twins:
        raise ValueError(
            f"{place} holds {listing(twins)}, which differ only in case or spacing. Spell each "
            "level one way or, if they are different levels, make the column a pandas Categorical."
        )


def _check_numerals(codes: dict[str, float], place: str) -> None:
    """Later points may hold labels or codes, so no label may read as the code of another level."""
    taken = set(codes.values())
    for label, code in codes.items():
        if (number := as_number(label)) != code and number in taken:
            raise ValueError(
                f"{place} has the category {label!r}, which is also the code of another of its "
                f"categories ({listing(list(codes))}). Give them all names, or all numbers."
            )


def _codes_of_law(
    labels: Names, counts: Counter[str], law: ot.Distribution, index: int, place: str
) -> dict[str, float]:
    """The labels stand for the levels of the marginal law, in increasing order."""
    if not has_levels(law, index):
        raise ValueError(
            f"{place} holds text ({listing(labels, 5)}), but marginal {index} of the distribution "
            "is not discrete. Give it a discrete law with one level for each label."
        )
    levels = np.unique(law.getMarginal(index).getSupport()).tolist()
    # A filtered frame keeps the categories that it no longer uses.
    for chosen in (labels, [label for label in labels if label in counts]):
        if len(chosen) == len(levels):
            return dict(zip(chosen, levels, strict=True))
    raise ValueError(
        f"{place} has {len(labels)} labels ({listing(labels)}), but its law has {len(levels)} "
        f"levels ({listing(levels)}). Make the column a pandas Categorical with one category for "
        "each level, in increasing order of the levels."
    )


def _check_order_is_free(labels: Names, law: ot.Distribution, index: int, place: str) -> None:
    """Plain text has no order, so the law must treat all its levels alike."""
    probabilities = np.array(law.getMarginal(index).getProbabilities())
    if not (np.allclose(probabilities, probabilities[0]) and law.hasIndependentCopula()):
        raise ValueError(
            f"{place} holds ({listing(labels)}), and nothing says which level of the law each "
            "stands for. Use pd.Categorical(column, categories=[...]), with the labels in "
            "increasing order of their levels, or replace the labels by the levels."
        )
