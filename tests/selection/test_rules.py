"""Each rule of selection, on a table of made-up methods whose errors are known."""

from dataclasses import dataclass

import numpy as np
import openturns as ot
import pytest
from scipy import stats

from otpoincare.core.maps import AffineMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.uncertainty import ProfileUncertainty
from otpoincare.features.space import Features
from otpoincare.models.model import Method, Model
from otpoincare.selection import candidates, probes
from otpoincare.selection.calibration import Calibration
from otpoincare.selection.candidates import Row
from otpoincare.selection.elimination import is_behind

SIZE, LAW = 50, ot.Normal(6)
POINTS, PROBES = np.split(np.random.default_rng(0).normal(size=(SIZE + 20_000, 6)), [SIZE])


@dataclass(frozen=True, eq=False)
class Wave(FittedProfile):
    """The true model, x0, plus a wave of this size, plus a runaway beyond the runs."""

    size: float
    frequency: float
    phase: float
    runaway: float
    claim: float

    def values(self, points):
        wave = self.size * np.sqrt(2) * np.sin(self.frequency * points[:, :1] + self.phase)
        return points[:, :1] + wave + self._beyond(points)

    def jacobians(self, points):
        slopes = self.size * self.frequency * np.cos(self.frequency * points[:, :1] + self.phase)
        return (1 + np.sqrt(2) * slopes)[:, None] * np.eye(1, points.shape[1])

    def variances(self, points):
        return (self.claim * self.size) ** 2 + self._beyond(points) ** 2

    def describe(self):
        return "wave"

    def _beyond(self, points):
        return self.runaway * (points[:, :1] > 2.8)


@dataclass(frozen=True)
class Fake(Method):
    """`errors` holds the size of the error for each m."""

    name: str
    errors: tuple
    frequency: float = 40.0
    runaway: float = 0.0
    fails_with: object = None
    final_claim: float = 1.0

    def describe(self):
        return self.name

    def fit(self, training, start=None):
        runs = training.runs
        if self.fails_with and self.fails_with(runs):
            raise np.linalg.LinAlgError("Singular matrix")
        size = self.errors[min(self.dimension, len(self.errors)) - 1]
        # Fits to nearly the same runs have nearly the same error, as a jackknife assumes.
        phase = 0.5 * (len(runs) < SIZE)
        claim = self.final_claim if len(runs) == SIZE else 1.0
        profile = Wave(size, self.frequency, phase, self.runaway, claim)
        features = AffineMap(np.eye(self.dimension, 6), np.zeros(self.dimension))
        uncertainty = ProfileUncertainty(features, profile, 6)
        return Model(Features(features, np.ones(6), self.name), profile, uncertainty)


def row(name, error, *dimensions, is_cautious=False, **options):
    method = Fake(name, tuple(np.atleast_1d(error)), **options)
    return Row(method, lambda runs: dimensions or [1], is_cautious=is_cautious)


@pytest.fixture
def select(fit, monkeypatch):
    def run(*rows, values=POINTS[:, 0], law=LAW):
        monkeypatch.setattr(candidates, "TABLE", rows)
        return fit(POINTS, values, None, law, CheckValues=False)

    return run


def error(result):
    return np.std(np.ravel(result.getMetaModel()(PROBES)) - PROBES[:, 0])


def listed(result, field):
    return {one.description: getattr(one, field) for one in result.getCandidates()}


def test_a_new_candidate_is_a_method_and_one_row(select):
    result = select(*candidates.TABLE[:1], row("new", 1e-12))
    assert listed(result, "weight")["new"] == 1.0
    assert len(result.getCandidates()) > 1


def test_the_reported_error_is_the_true_one(select):
    assert select(row("only", 0.05)).getRelativeError()[0] == pytest.approx(0.05, rel=0.3)


def test_only_close_candidates_meet_every_fold(select):
    result = select(row("best", 1e-4), row("close", 1.3e-4, frequency=50.0), row("far", 1e-2))
    assert listed(result, "size") == {"best": SIZE, "close": SIZE, "far": SIZE / 5}


def test_a_noisy_lead_eliminates_nobody():
    weights, steady, noisy = np.ones(10), np.ones(10), 1 + 3 * (-1.0) ** np.arange(10)
    assert is_behind(steady, 0 * steady, weights, 50)
    assert not is_behind(noisy, 0 * steady, weights, 50)
    assert is_behind(steady / 2, 0 * steady, weights, 5000)
    assert not is_behind(steady / 2, 0 * steady, weights, 50)


@pytest.mark.parametrize(
    ("errors", "tried"), [((0.1, 0.01, 0.02, 1e-5), 3), ((0.1, 0.1, 1e-5), 2), ((1, 1, 1e-5), 3)]
)
def test_m_rises_while_it_helps_or_while_nothing_is_explained(select, errors, tried):
    result = select(row("family", errors, *range(1, len(errors) + 1)))
    assert max(candidate.dimension for candidate in result.getCandidates()) == tried


@pytest.mark.parametrize(("larger", "chosen"), [(0.95e-4, 1), (0.7e-4, 2)])
def test_the_smallest_m_wins_a_tie(select, larger, chosen):
    assert select(row("one", 1e-4), row("two", larger, 2)).getFeatureDimension() == chosen


def test_close_models_are_averaged_where_the_error_matters(select):
    result = select(row("one", 0.05), row("other", 0.05, frequency=50.0), row("poor", 0.12))
    assert listed(result, "weight")["poor"] == 0
    assert error(result) < 0.8 * 0.05


def test_a_runaway_that_no_run_shows_loses(select):
    assert POINTS[:, 0].max() < 2.8
    result = select(row("sharp", 1e-4, runaway=10.0), row("sane", 1.5e-4, frequency=50.0))
    assert listed(result, "weight")["sane"] == 1


@pytest.mark.parametrize(("enough", "winner"), [(SIZE + 1, "sane"), (SIZE, "sharp")])
def test_without_a_law_enough_runs_outweigh_the_probes(select, monkeypatch, enough, winner):
    monkeypatch.setattr(probes, "_ENOUGH_RUNS", enough)
    rows = row("sharp", 1e-4, runaway=10.0), row("sane", 1.5e-4, frequency=50.0)
    # The inferred law is normal, with the moments of the runs.
    result = select(*rows, values=stats.zscore(POINTS[:, 0]), law=None)
    assert listed(result, "weight")[winner] == 1
    assert result.getRelativeError()[0] < 3e-4


@pytest.mark.parametrize(("size", "falls_back"), [(0.35, True), (0.05, False)])
def test_beside_a_poor_cautious_model_only_a_clear_leader_is_free(select, size, falls_back):
    rows = (
        row("sharp", size, frequency=50.0, runaway=3.0),
        row("cautious", 0.5, 6, is_cautious=True),
    )
    far = select(*rows).getMetaModel()([3.0, 0, 0, 0, 0, 0])[0]
    assert (far < 4.5) == falls_back


def test_a_sharp_model_falls_back_where_it_runs_away(select):
    result = select(row("sharp", 1e-4, runaway=100.0), row("cautious", 0.01, 6, is_cautious=True))
    assert "fallback" in str(result)
    assert error(result) < 0.002


def test_the_best_small_model_is_kept_however_far_behind(select):
    result = select(row("large", 1e-4, 5), row("small", 0.1, 2), row("smaller", 0.3))
    reduced = result.getReducedResult()
    assert (result.getFeatureDimension(), reduced.getFeatureDimension()) == (5, 2)
    assert reduced.getRelativeError()[0] == pytest.approx(0.1, rel=0.3)
    assert result.getReducedResult(1).getRelativeError()[0] == pytest.approx(0.3, rel=0.3)


def test_a_final_model_that_loses_its_variance_keeps_its_intervals(select):
    result = select(row("overfitted", 0.05, final_claim=1e-6))
    lower, upper = map(np.ravel, result.computePredictionInterval(PROBES[:1]))
    largest_gap = 0.05 * np.sqrt(2) * 2 * np.sin(0.25)
    assert upper - lower == pytest.approx(largest_gap, rel=0.05)
    assert result.getRelativeError()[0] > 0.05 / 3


def test_the_error_is_no_less_than_on_the_models_own_runs(select):
    result = select(row("biased", 1e-9), values=POINTS[:, 0] + 2.0 * (np.arange(SIZE) < 3))
    assert result.getRelativeError()[0] > 0.4


@pytest.mark.parametrize(
    "fails_with",
    [
        lambda runs: True,
        lambda runs: len(runs) == SIZE,
        lambda runs: POINTS[:, 0].max() not in runs.points[:, 0],
        lambda runs: POINTS[:, 0].min() not in runs.points[:, 0],
    ],
    ids=["at once", "on all the runs", "on one fold", "on another"],
)
def test_a_candidate_that_fails_drops_out(select, fails_with):
    result = select(row("fragile", 1e-6, fails_with=fails_with), row("sound", 0.05))
    assert listed(result, "weight")["sound"] == 1
    assert result.getValidation().getOutputSample().getSize() == SIZE


def test_so_does_one_that_is_not_finite_away_from_the_runs(select):
    assert error(select(row("overflow", 1e-6, runaway=1e200), row("sound", 0.05))) < 0.06


def test_the_cause_is_named_when_every_candidate_fails(select):
    with pytest.raises(ValueError, match=r"No metamodel could be fitted.*fragile.*Singular matrix"):
        select(row("fragile", 1e-6, fails_with=lambda runs: True))


@pytest.mark.parametrize("law", [stats.t(4), stats.norm(), stats.uniform(-1, 2)])
def test_many_held_out_errors_give_their_own_quantiles(law):
    ratios = np.abs(law.rvs((20_000, 1), random_state=0))
    calibration = Calibration.fit(ratios, np.full(20_000, 5e-5), np.zeros(1), np.ones(1))
    for level in (0.5, 0.95):
        assert calibration.factors(level) == pytest.approx(law.ppf((1 + level) / 2), rel=0.03)


def test_one_stray_error_among_few_does_not_set_the_intervals():
    ratios = np.r_[stats.norm.ppf(np.linspace(0.51, 0.98, 29)), 1e3][:, None]
    calibration = Calibration.fit(ratios, np.full(30, 1 / 30), np.zeros(1), np.ones(1))
    assert 1.96 < calibration.factors(0.95) < 3
