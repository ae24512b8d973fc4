"""A few lines on a result, as text and as HTML."""

from dataclasses import dataclass
from html import escape
from itertools import compress
from textwrap import fill

import numpy as np

from otpoincare.analysis.evidence import Evidence
from otpoincare.analysis.shares import model_shares
from otpoincare.core.arrays import Mask
from otpoincare.data.names import listing
from otpoincare.selection.elimination import FEW_FEATURES
from otpoincare.selection.study import Reduction, Study

#: Inputs and outputs named in a line.
_MAX_NAMED = 6
_MAX_WARNINGS = 8
_TEXT_WIDTH = 96
#: Points of the law that are enough to rank the inputs.
_RANKING_SIZE = 2**11
_VALUES_ALONE = "The fit used values alone. DGSM, bounds and the spectrum come from the metamodel."

Row = tuple[str, str]


@dataclass(frozen=True)
class Summary:
    """A title, and rows of a heading and plain text."""

    title: str
    rows: list[Row]

    def text(self) -> str:
        width = max(len(heading) for heading, _ in self.rows) + 4
        lines = [
            fill(
                text,
                _TEXT_WIDTH,
                initial_indent=f"  {heading}".ljust(width),
                subsequent_indent=" " * width,
                break_long_words=False,
                break_on_hyphens=False,
            )
            for heading, text in self.rows
        ]
        return "\n".join([self.title, *lines])

    def html(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {left}>{escape(heading)}</th><td {left}>{escape(text)}</td></tr>"
            for heading, text in self.rows
        )
        # Notebooks typeset what stands between two dollar signs, except under these classes.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption {left}>{escape(self.title)}</caption>{rows}</table>"
        )


def reduction_summary(reduction: Reduction) -> Summary:
    rows = [
        _features(reduction),
        ("Poincaré loss", f"{reduction.loss:.2g} of the squared gradient, on the runs"),
        _main_inputs(Evidence(reduction, None, _RANKING_SIZE)),
        *_derivatives(
            reduction, "DGSM, the spectrum and the main inputs leave out what is unknown"
        ),
        *_warnings(reduction.warnings()),
    ]
    return Summary(_title("Features", reduction), rows)


def study_summary(study: Study) -> Summary:
    reduction, evidence = study.reduction, Evidence(study.reduction, study, _RANKING_SIZE)
    winners = [candidate for candidate in study.validation.candidates if candidate.weight]
    rows = [
        *(
            ("Chosen", f"{one.weight:.0%} of m = {one.dimension}, {one.description}")
            if len(winners) > 1
            else ("Chosen", one.description)
            for one in winners
        ),
        _features(reduction),
        ("Profile", study.profile.describe()),
        ("Relative error", f"{_errors(study)}; {len(study.validation.rows):,} runs were held out"),
        *_small_model(study),
        _main_inputs(evidence),
        *_flat_outputs(evidence),
        *_derivatives(
            reduction, "DGSM, bounds and the spectrum take what is unknown from the metamodel"
        ),
        *_warnings(study.warnings()),
    ]
    return Summary(_title("Metamodel", reduction), rows)


def _errors(study: Study) -> str:
    errors = zip(study.reduction.campaign.output_names, study.validation.errors, strict=True)
    return listing([f"{error:.2g} for {name}" for name, error in errors], _MAX_NAMED)


def _small_model(study: Study) -> list[Row]:
    """That the model uses every input, and what a few features would cost."""
    dimension, sentences = study.reduction.dimension, []
    if dimension == study.reduction.campaign.runs.dimension > 1:
        sentences.append(f"No reduction: the metamodel uses all {dimension} inputs.")
    if study.reduced:
        small = f"m = {study.reduced.reduction.dimension}"
        sentences.append(
            f"getReducedResult() has {small}, with an error of {_errors(study.reduced)}."
        )
    elif dimension > FEW_FEATURES:
        sentences.append(f"getReducedResult() fits the best model with m up to {FEW_FEATURES}.")
    return [("Reduction", " ".join(sentences))] if sentences else []


def _title(kind: str, reduction: Reduction) -> str:
    runs = reduction.campaign.runs
    count = int(runs.has_gradient.sum())
    gradients = "partial gradients" if runs.is_partial else "gradients"
    endings = {0: "without gradients", len(runs): f"with {gradients}"}
    return (
        f"{kind} of {runs.dimension:,} input{'s' * (runs.dimension > 1)}, from {len(runs):,} runs "
        + endings.get(count, f"({count:,} with {gradients})")
    )


def _derivatives(reduction: Reduction, remedy: str) -> list[Row]:
    """Which derivatives the fit lacked, if any, and what the measures do about it."""
    campaign = reduction.campaign
    if campaign.runs.is_known.all():
        return []
    is_known = np.asarray(campaign.runs.known_entries.any(axis=0))
    if not is_known.any():
        return [("Derivatives", _VALUES_ALONE)]
    has_outputs = np.asarray(is_known.any(axis=1))
    missing = [
        f"{word} {_named(names, is_missing)}"
        for word, names, is_missing in (
            ("in", campaign.input_names, ~np.all(is_known[has_outputs], axis=0)),
            ("of", campaign.output_names, ~has_outputs),
        )
        if is_missing.any()
    ]
    gaps = f", with no derivative {' or '.join(missing)}" if missing else ""
    return [("Derivatives", f"The fit used partial gradients{gaps}. {remedy}.")]


def _flat_outputs(evidence: Evidence) -> list[Row]:
    names = _named(evidence.reduction.campaign.output_names, evidence.is_flat)
    return [("No indices", f"{names}: constant but for round-off")] if names else []


def _named(names: tuple[str, ...], is_named: Mask) -> str:
    return listing(list(compress(names, is_named)), _MAX_NAMED)


def _features(reduction: Reduction) -> Row:
    return "Features", f"m = {reduction.dimension}; {reduction.features.description}"


def _main_inputs(evidence: Evidence) -> Row:
    names, shares = evidence.reduction.campaign.input_names, model_shares(evidence)
    order = np.argsort(-shares, kind="stable")[:_MAX_NAMED]
    main = [index for index in order if shares[index] >= min(0.01, shares.max() / 2) > 0]
    text = ", ".join(f"{names[index]} {shares[index]:.1%}" for index in main)
    return (
        "Main inputs",
        f"{text} of the squared gradient" if main else "none: the gradient is zero",
    )


def _warnings(notes: list[str]) -> list[Row]:
    rows = [("Warning", note) for note in notes[:_MAX_WARNINGS]]
    if len(notes) > _MAX_WARNINGS:
        rows.append(("Warning", f"getWarnings() has {len(notes) - _MAX_WARNINGS} more."))
    return rows
