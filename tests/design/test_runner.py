import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_equal

from otpoincare.design.runner import ModelRunner

LAW = ot.Normal(3)
DESIGN = np.column_stack([np.arange(10.0), np.linspace(0.1, 1, 10), np.ones(10)])


def truth(points):
    x, y, z = points.T
    return (
        points,
        np.array([x * y, z]).T,
        np.array([[y, x, 0 * z], [0 * z, 0 * z, z / z]]).transpose(2, 0, 1),
    )


class Solver:
    """(x y, z). It notes the row of each call, and does `accident()` when it first meets row 6."""

    def __init__(self, accident=None):
        self.values, self.gradients, self.accident = [], [], accident

    def runner(self):
        return ModelRunner(ot.PythonFunction(3, 2, self.value, gradient=self.gradient), LAW)

    def value(self, point):
        if point[0] == 6 and self.accident:
            accident, self.accident = self.accident, None
            return accident()
        self.values.append(int(point[0]))
        return [point[0] * point[1], point[2]]

    def gradient(self, point):
        self.gradients.append(int(point[0]))
        return [[point[1], 0], [point[0], 0], [0, 1]]


def completed(runner, points, **options):
    runner.run(points, **options)
    return runner.finished()


def interrupt():
    raise KeyboardInterrupt


def test_each_point_is_run_once_as_the_design_grows():
    solver, percentages = Solver(), []
    runner = solver.runner()
    assert_equal(runner.finished(), truth(DESIGN[:0]))
    assert_equal(completed(runner, DESIGN[:8]), truth(DESIGN[:8]))
    assert_equal(completed(runner, DESIGN, progress=percentages.append), truth(DESIGN))
    assert solver.values == solver.gradients == list(range(10))
    assert percentages == [90, 100]


def test_a_symbolic_model_counts_one_call_of_each_kind_a_point(caplog):
    model = ot.SymbolicFunction(["x", "y", "z"], ["x * y", "z"])
    assert_equal(completed(ModelRunner(model, LAW), DESIGN), truth(DESIGN))
    assert model.getEvaluationCallsNumber() == model.getGradientCallsNumber() == 10
    assert not caplog.text


@pytest.mark.parametrize(
    ("accident", "error", "message"),
    [(lambda: 1 / 0, RuntimeError, "(?s)row 6.*by zero"), (interrupt, KeyboardInterrupt, None)],
)
def test_an_accident_leaves_the_finished_runs(accident, error, message):
    solver = Solver(accident)
    runner = solver.runner()
    with pytest.raises(error, match=message):
        runner.run(DESIGN)
    assert_equal(runner.finished(), truth(DESIGN[:6]))
    assert_equal(completed(runner, DESIGN), truth(DESIGN))
    assert solver.values == list(range(10))


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_value_outlives_an_error_in_its_differences(tmp_path, is_pooled):
    calls = []

    def solver(x):
        calls.append(x[0])
        return [1 / 0 if len(calls) == 3 else x[0] ** 2]

    def run():
        runner = ModelRunner(ot.PythonFunction(1, 1, solver), ot.Normal())
        with ThreadPoolExecutor(1) as pool:
            executor = pool if is_pooled else None
            options = {
                "gradient_source": "Differences",
                "checkpoint": tmp_path / "runs",
                "verifies": False,
            }
            return completed(runner, [[1.0], [2.0]], executor=executor, **options)

    with pytest.raises(RuntimeError, match=r"(?s)noise was measured.*by zero"):
        run()
    assert is_pooled or len(calls) == 3
    np.testing.assert_allclose(run()[2].ravel(), [2, 4])
    assert calls.count(1.0) == calls.count(2.0) == 1


def test_ctrl_c_in_a_gradient_is_not_taken_for_a_missing_gradient():
    model = ot.PythonFunction(3, 1, lambda x: [0.0], gradient=lambda x: interrupt())
    with pytest.raises(KeyboardInterrupt):
        ModelRunner(model, LAW).run(DESIGN)


def test_an_error_in_a_pool_keeps_every_other_finished_run():
    solver = Solver(lambda: 1 / 0)
    runner = solver.runner()
    with ThreadPoolExecutor(3) as pool, pytest.raises(RuntimeError, match="row 6"):
        runner.run(DESIGN, executor=pool)
    assert_equal(runner.finished(), truth(DESIGN[sorted(solver.values)]))


def test_stop_returns_what_is_finished():
    solver = Solver()
    runs = completed(solver.runner(), DESIGN, stop=lambda: len(solver.values) == 4)
    assert_equal(runs, truth(DESIGN[:4]))


@pytest.mark.parametrize("method", ["thread", "fork", "spawn"])
def test_executors_give_the_serial_result(method):
    if method == "thread":
        pool = ThreadPoolExecutor(4)
    else:
        pool = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(method))
    without_gradient = ot.SymbolicFunction(["x", "y", "z"], ["max(x * y, z)"])
    with pool:
        assert_equal(completed(Solver().runner(), DESIGN, executor=pool), truth(DESIGN))
        assert_equal(
            completed(ModelRunner(without_gradient, LAW), DESIGN, executor=pool),
            completed(ModelRunner(without_gradient, LAW), DESIGN),
        )


@pytest.mark.parametrize("points", [DESIGN[:, :2], DESIGN[0], DESIGN * [1, np.nan, 1]])
def test_bad_points_are_refused(points):
    with pytest.raises(ValueError, match="points: expected"):
        Solver().runner().run(points)


def test_a_failed_run_is_kept_and_not_repeated(tmp_path):
    first, second = Solver(lambda: [np.nan, 1.0]), Solver()
    runs = completed(first.runner(), DESIGN, checkpoint=tmp_path / "runs")
    assert np.isnan(runs[1][6, 0]) and np.isnan(runs[2][6]).all()
    assert_equal(completed(second.runner(), DESIGN, checkpoint=tmp_path / "runs"), runs)
    # One stored run is repeated, to check that the model is the same.
    assert second.values == [4]


def test_a_restart_replays_batches_and_goes_on(tmp_path):
    path, first, second = tmp_path / "runs", Solver().runner(), Solver()
    first.run(DESIGN[:3])
    first.run(DESIGN[:7], checkpoint=path)
    runner = second.runner()
    for size, known in (3, 7), (7, 7), (10, 10):
        assert_equal(completed(runner, DESIGN[:size], checkpoint=path), truth(DESIGN[:known]))
    assert second.values == [3, 7, 8, 9]


def test_a_checkpoint_cut_anywhere_resumes(tmp_path):
    path = tmp_path / "runs"
    Solver().runner().run(DESIGN[:2], checkpoint=path)
    content = path.read_bytes()
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        solver = Solver()
        runs = completed(solver.runner(), DESIGN[:2], checkpoint=path, verifies=False)
        assert_equal(runs, truth(DESIGN[:2]))
        assert len(solver.values) == min(2, 4 - content[:length].count(b"}"))
        assert path.read_bytes().rstrip() == content.rstrip()


def test_other_checkpoints_are_refused_and_left_alone(tmp_path):
    path = tmp_path / "runs"
    Solver().runner().run(DESIGN, checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=r"another design: row 0, column 1.*seed"):
        Solver().runner().run(DESIGN * [1, 1.001, 1], checkpoint=path)
    with pytest.raises(ValueError, match='another model: it has "outputs": 2'):
        ModelRunner(ot.SymbolicFunction(["x", "y", "z"], ["x"]), LAW).run(DESIGN, checkpoint=path)
    assert path.read_bytes() == content
    for text, message in [(b"x,y\n", "not a checkpoint"), (content + b"?\n", "Line 13")]:
        path.write_bytes(text)
        with pytest.raises(ValueError, match=message):
            Solver().runner().run(DESIGN, checkpoint=path)
        assert path.read_bytes() == text
