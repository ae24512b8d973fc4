"""
The borehole: from a few runs to a failure probability
======================================================

The flow through a borehole depends on eight uncertain inputs. From 40 runs with their gradients we
build a metamodel, rank the inputs, and estimate the chance of a very large flow.
"""

# %%
# Fit the metamodel. Every setting is chosen by cross-validation.
import numpy as np
import openturns as ot
from openturns.viewer import View

import otpoincare as otp

ot.RandomGenerator.SetSeed(0)
borehole = otp.usecases.BoreholeModel()
algo = otp.PoincareAlgorithm.FromModel(borehole.model, borehole.distribution, 40)
algo.run()
result = algo.getResult()
print(result)

# %%
# This model is a formula, so we can afford to check the estimated error on new points.
metamodel = result.getMetaModel()
inputs = borehole.distribution.getSample(10_000)
flows = np.array(borehole.model(inputs))
error = np.sqrt(np.mean((np.array(metamodel(inputs)) - flows) ** 2)) / flows.std()
print(f"Relative error: {result.getRelativeError()[0]:.1e} estimated, {error:.1e} on new points")

# %%
# Sobol' indices come from the metamodel. The bounds on the total indices come from derivatives.
sensitivity = otp.PoincareSensitivity(result)
bounds = sensitivity.getTotalIndexUpperBounds()
print("Input  First order   Total   Bound")
for name, bound in zip(inputs.getDescription(), bounds, strict=True):
    first, total = sensitivity.getSobolIndex(name), sensitivity.getSobolTotalIndex(name)
    print(f"{name:5} {first:z12.4f} {total:7.4f} {bound:7.4f}")
print("Inputs that can be fixed:", ", ".join(sensitivity.getFixableInputs()))

# %%
# The metamodel is an ordinary function for OpenTURNS. FORM finds the likeliest way for the flow to
# exceed 190 m³/year, and importance sampling around that point gives the probability.


def failure_probability(function: ot.Function) -> float:
    flow = ot.CompositeRandomVector(function, ot.RandomVector(borehole.distribution))
    solver = ot.AbdoRackwitz()
    solver.setStartingPoint(borehole.distribution.getMean())
    form = ot.FORM(solver, ot.ThresholdEvent(flow, ot.Greater(), 190.0))
    form.run()
    ot.RandomGenerator.SetSeed(1)  # The same draws for the metamodel and the model.
    sampling = ot.PostAnalyticalImportanceSampling(form.getResult())
    sampling.setBlockSize(20_000)
    sampling.setMaximumOuterSampling(1)
    sampling.run()
    return sampling.getResult().getProbabilityEstimate()


print(f"P(flow > 190) = {failure_probability(metamodel):.3e} on the metamodel")
print(f"P(flow > 190) = {failure_probability(borehole.model):.3e} on the model itself")

# %%
# The profile with the runs, beside the indices.
picture = ot.GridLayout(1, 2)
picture.setGraph(0, 0, result.drawProfile().getGraph(0, 0))
picture.setGraph(0, 1, sensitivity.drawSobolIndices())
View(picture, figure_kw={"figsize": (12, 4.8), "layout": "constrained"}).save("borehole.png")
print("Saved borehole.png")
