"""The compiled descent: one scan, reused by every start, stage and fold of the same shape."""

from functools import partial

import jax
import numpy as np
import optax

from otpoincare.core.arrays import Array
from otpoincare.features.networks.architectures import Architecture
from otpoincare.features.networks.blocks import Tensor
from otpoincare.features.networks.losses import LOSSES, Batch, Tuning

_STEPS = 400
_WARM_UP = 30


def descend(
    architecture: Architecture, loss: str, count: int, start: Array, batch: Batch, tuning: Tuning
) -> Array:
    """The parameters after one cycle of Adam, whose step rises and then falls to zero."""
    with jax.enable_x64(True):
        return np.array(_cycle(architecture, loss, count, start, batch, tuning))


@partial(jax.jit, static_argnums=(0, 1, 2))
def _cycle(
    architecture: Architecture, loss: str, count: int, start: Tensor, batch: Batch, tuning: Tuning
) -> Tensor:
    def objective(parameters: Tensor) -> Tensor:
        losses = LOSSES[loss](architecture.blocks(parameters), batch, count, tuning)
        return batch.weights @ losses + tuning.decay * (parameters @ parameters)

    def step(state: tuple[Tensor, optax.OptState], share: Tensor) -> tuple[tuple, None]:
        parameters, moments = state
        direction, moments = adam.update(jax.grad(objective)(parameters), moments)
        return (parameters - share * tuning.rate * direction, moments), None

    adam = optax.scale_by_adam(b2=0.99, eps=1e-12)
    shares = np.interp(np.arange(_STEPS), [-1, _WARM_UP, _STEPS], [0.0, 1.0, 0.0])
    return jax.lax.scan(step, (start, adam.init(start)), shares)[0][0]
