"""
OpenTURNS' kriging and sparse chaos as the profile
==================================================

Gradients find two features of a model with twenty inputs. Any metamodel algorithm of OpenTURNS can
then fit the profile, from far fewer runs than it would need on all the inputs.
"""

# %%
# The output depends on two mixtures of the inputs. We run the model 50 times.
import numpy as np
import openturns as ot
from openturns.viewer import View

import otpoincare as otp

ot.RandomGenerator.SetSeed(0)
names = [f"x{i}" for i in range(20)]
load = "(" + " + ".join(names[:12]) + ") / 2"
skew = "(" + " - ".join(names[8:]) + ") / 2"
model = ot.SymbolicFunction(names, [f"sin({load}) + {load} * {skew} / 4"])
law = ot.JointDistribution([ot.Uniform()] * 20)
X = ot.LHSExperiment(law, 50).generate()
Y, gradients = model(X), [np.ravel(model.gradient(x)) for x in X]

# %%
# A profile is a function from two samples to a result. It reads the number of features from ``Z``.


def kriging(Z: ot.Sample, Y: ot.Sample) -> ot.GaussianProcessRegressionResult:
    m = Z.getDimension()
    trend = ot.ConstantBasisFactory(m).build()
    fitter = ot.GaussianProcessFitter(Z, Y, ot.MaternModel([1.0] * m, 2.5), trend)
    fitter.run()
    regression = ot.GaussianProcessRegression(fitter.getResult())
    regression.run()
    return regression.getResult()


def sparse_chaos(Z: ot.Sample, Y: ot.Sample) -> ot.FunctionalChaosResult:
    m = Z.getDimension()
    measure = ot.Normal(Z.computeMean(), Z.computeStandardDeviation())
    basis = ot.OrthogonalProductPolynomialFactory([ot.HermiteFactory()] * m)
    size = min(basis.getEnumerateFunction().getBasisSizeFromTotalDegree(5), 231)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    strategies = ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
    algo = ot.FunctionalChaosAlgorithm(Z, Y, measure, *strategies)
    algo.run()
    return algo.getResult()


# %%
# Fit each one on two linear features, and on all the inputs for comparison.
new_inputs = law.getSample(2000)
truth = np.array(model(new_inputs))


def error(metamodel: ot.Function) -> float:
    return np.sqrt(np.mean((np.array(metamodel(new_inputs)) - truth) ** 2)) / truth.std()


results = {}
print("Profile        Estimated error   On new points   On all 20 inputs")
for fit in (kriging, sparse_chaos):
    algo = otp.PoincareAlgorithm(X, Y, gradients, law)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(2)
    algo.setRefinement("None")
    algo.setProfile(otp.OpenTURNSProfile(fit))
    algo.run()
    result = results[fit] = algo.getResult()
    estimated, found = result.getRelativeError()[0], error(result.getMetaModel())
    alone = error(fit(X, Y).getMetaModel())
    print(f"{fit.__name__:14} {estimated:15.3f} {found:15.3f} {alone:18.3f}")

# %%
# ``getProfileResult`` hands back OpenTURNS' own result, whose inputs are the features.
print("Correlation lengths:", results[kriging].getProfileResult().getCovarianceModel().getScale())
print("Terms that LARS kept:", results[sparse_chaos].getProfileResult().getIndices().getSize())

# %%
# The bands come from OpenTURNS' conditional variance, calibrated on held-out runs.
picture = results[kriging].drawProfile()
View(picture, figure_kw={"figsize": (10, 8), "layout": "constrained"}).save("profiles.png")
print("Saved profiles.png")
