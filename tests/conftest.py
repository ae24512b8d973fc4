import numpy as np
import openturns as ot
import pytest
from threadpoolctl import threadpool_limits

import otpoincare as otp
from otpoincare.design.runner import ModelRunner


@pytest.fixture(autouse=True)
def seeded():
    ot.RandomGenerator.SetSeed(0)


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """Test processes run side by side, one to a core."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def differences():
    """Jacobians (n, q, d) of a batch function, by centred differences of fourth order."""

    def jacobians(function, points, step=1e-4):
        def change(shift):
            return np.asarray(function(points + shift)) - np.asarray(function(points - shift))

        steps = np.broadcast_to(step, points.shape[1])
        columns = [8 * change(shift) - change(2 * shift) for shift in np.diag(steps)]
        return np.stack(columns, axis=2) / (12 * steps)

    return jacobians


@pytest.fixture(scope="session")
def fit():
    """Run PoincareAlgorithm on (X, Y, gradients, distribution) with settings by name."""

    def run(*data, algorithm=otp.PoincareAlgorithm, **settings):
        algo = algorithm(*data)
        for name, value in settings.items():
            getattr(algo, f"set{name}")(value)
        algo.run()
        return algo.getResult()

    return run


@pytest.fixture(scope="session")
def sample_model():
    """(X, Y, gradients, distribution) of a function on a Latin hypercube."""

    def draw(model, distribution, size):
        points = np.array(ot.LHSExperiment(distribution, size).generate())
        gradients = np.array([np.array(model.gradient(point)).T for point in points])
        return points, np.array(model(points)), gradients, distribution

    return draw


@pytest.fixture(scope="session")
def true_error():
    """The RMSE of a result's metamodel on new points over the model's deviation, per output."""

    def error(result, model, distribution, size=1000):
        points = distribution.getSample(size)
        values = np.array(model(points))
        misses = np.array(result.getMetaModel()(points)) - values
        return np.sqrt((misses**2).mean(axis=0)) / values.std(axis=0)

    return error


@pytest.fixture(scope="session")
def model_gradients():
    """The gradients (n, q, d) that running a model on these points gives."""

    def gradients(model, distribution, points, source="Auto"):
        runner = ModelRunner(model, distribution)
        runner.run(points, gradient_source=source)
        return runner.finished()[2]

    return gradients
