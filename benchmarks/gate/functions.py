"""The gate's functions that no other benchmark has: those of ``uqtestfuns``, and small traps."""

import numpy as np
import openturns as ot
import uqtestfuns

from benchmarks.case import BatchFunction, FunctionCase, formula, uniforms
from otpoincare.core.arrays import Array


def published(name: str, *dimension: int) -> FunctionCase:
    """A function of ``uqtestfuns`` under its own law, with gradients by centred differences."""
    function = getattr(uqtestfuns, name)(*dimension)
    law = ot.JointDistribution([_marginal(one) for one in function.prob_input.marginals])
    return _differenced(law, function)


def _marginal(law: uqtestfuns.Marginal) -> ot.Distribution:
    numbers = [float(number) for number in law.parameters]
    match law.distribution:
        case "uniform" | "normal" | "lognormal":
            kinds = {"uniform": ot.Uniform, "normal": ot.Normal, "lognormal": ot.LogNormal}
            return kinds[law.distribution](*numbers)
        case "triangular":
            return ot.Triangular(numbers[0], numbers[2], numbers[1])
        case "gumbel":
            return ot.Gumbel(numbers[1], numbers[0])
        case "trunc-gumbel":
            bounds = ot.Interval(*numbers[2:])
            return ot.TruncatedDistribution(ot.Gumbel(numbers[1], numbers[0]), bounds)
        case "trunc-normal":
            return ot.TruncatedNormal(*numbers[:2], law.lower, law.upper)
    raise ValueError(f"No OpenTURNS law stands for {law.distribution}.")


def _differenced(law: ot.Distribution, function: BatchFunction) -> FunctionCase:
    bounds = law.getRange()
    lower, upper = np.array(bounds.getLowerBound()), np.array(bounds.getUpperBound())
    shifts = np.diag(3e-6 * np.array(law.getStandardDeviation()))

    def derivative(points: Array, shift: Array) -> Array:
        above, below = np.minimum(points + shift, upper), np.maximum(points - shift, lower)
        return (function(above) - function(below)).T / (above - below).sum(axis=1)

    return FunctionCase(
        law, 1, function, lambda points: np.array([derivative(points, s) for s in shifts]).T
    )


def _cube(dimension: int) -> list[ot.Distribution]:
    return uniforms(*[(-1, 1)] * dimension)


_MEANS = 1.5, 0.01, 1.0, 0.01, 0.05, 0.02, 100.0
_VARIATIONS = 0.1, 0.1, 0.2, 0.2, 0.4, 0.5, 0.1


@formula(
    [
        ot.LogNormalMuSigmaOverMu(mean, variation).getDistribution()
        for mean, variation in zip(_MEANS, _VARIATIONS, strict=True)
    ],
    1,
)
def oscillator(points: Array) -> Array:
    """The peak force in the secondary spring of two damped oscillators under white noise."""
    mass, small_mass, stiffness, small_stiffness, damping, small_damping, noise = points.T
    first, second = np.sqrt(stiffness / mass), np.sqrt(small_stiffness / small_mass)
    pulsation, mean_damping = (first + second) / 2, (damping + small_damping) / 2
    detuning = ((first - second) / pulsation) ** 2 + 4 * mean_damping**2
    coupling = damping * small_damping * detuning + small_mass / mass * mean_damping**2
    drive = (damping * first**3 + small_damping * second**3) * first / pulsation**4
    return 3 * small_stiffness * np.sqrt(np.pi * noise * drive / (16 * second**3 * coupling))


@formula(_cube(4), 1)
def interactions(points: Array) -> Array:
    a, b, c, d = points.T
    return np.exp(a / 2) + b**2 + c / 2 + 2 * a * b * d + np.sin(c * d)


@formula(_cube(3), 1)
def bowl(points: Array) -> Array:
    a, b, c = points.T
    return np.exp(a / 2 + 0.3 * b**2) + 0.2 * a * c


@formula(_cube(3), 1)
def triple_product(points: Array) -> Array:
    a, b, c = points.T
    return (2 + a) * np.log(5 + 2 * b + a) * (3 + c)


@formula(_cube(4), 1)
def raised_bowl(points: Array) -> Array:
    a, b, c, d = points.T
    return np.exp(a / 2 + 0.3 * b**2) + c * d / 2 + 5


@formula(
    [ot.LogNormal(10.0, 0.8), ot.Uniform(250, 260), ot.Normal(3e7, 2e6), ot.Normal(400, 20)], 1
)
def beam(points: Array) -> Array:
    force, length, modulus, inertia = points.T
    return force * length**3 / (3 * modulus * inertia)


@formula(uniforms((1, 3), (0.5, 2), (10, 30)), 1)
def damped_wave(points: Array) -> Array:
    rate, time, height = points.T
    return height * np.exp(-0.4 * rate * time) * np.cos(1.5 * rate * time) + time**2


@formula(uniforms((0.2, 1), (300, 360), (1, 4), (0.5, 1.5), (0, 2)), 1)
def reactor(points: Array) -> Array:
    """The yield of the middle species in a chain of two reactions."""
    feed, temperature, time, catalyst, inhibitor = points.T
    first = catalyst * np.exp(9 - 3000 / temperature) / (1 + inhibitor * feed)
    second = 0.3 * np.exp(12 - 4000 / temperature)
    return feed * first * time / ((1 + first * time) * (1 + second * time))


@formula([ot.LogNormal(0.0, 0.6), ot.LogNormal(-2.0, 0.1), ot.Uniform(0.015, 0.03)], 1)
def pressure_drop(points: Array) -> Array:
    flow, diameter, friction = points.T
    return friction * flow**2 / diameter**5


def _heights(points: Array) -> Array:
    """Of a body that falls through a viscous fluid onto the ground, at ten instants."""
    height, speed, mass, drag = points.T[:, :, None]
    times, lag = np.linspace(0, 12, 10), mass / drag
    rise = -lag * (speed + 9.81 * lag) * np.expm1(-times / lag) - 9.81 * lag * times
    return np.maximum(height + rise, 0.0)


def _levels(points: Array) -> Array:
    """Of a tank that fills until it overflows, at four instants."""
    start, inflow, area, leak = points.T[:, :, None]
    decays = np.exp(-leak / area * np.array([0.5, 2.0, 4.0, 8.0]))
    return np.minimum(start * decays + inflow / leak * (1 - decays), 3.0)


free_fall = _differenced(
    ot.JointDistribution(
        [ot.Uniform(100, 150), ot.Normal(55, 10), ot.Normal(80, 8), ot.Uniform(0, 30)]
    ),
    _heights,
)
tank = _differenced(ot.JointDistribution(uniforms((0, 1), (0.5, 1.5), (1, 2), (0.1, 0.5))), _levels)
