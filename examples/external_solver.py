"""
An external solver, run in parallel with a checkpoint
=====================================================

Most industrial codes read an input file, print a few digits and have no gradient. This one gives
the heat that a cooling fin carries away. One of its inputs is a material, chosen from a list.
"""

# %%
# The solver is a program of its own. Here it is a short script, so that the example runs anywhere.
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openturns as ot
from openturns.viewer import View

import otpoincare as otp

SOLVER = """
from math import sqrt, tanh

deck = dict(line.split() for line in open("fin.inp"))
conductivity = {"steel": 45.0, "aluminium": 205.0, "brass": 110.0}[deck.pop("material")]
length, thickness, film, base, air = map(float, deck.values())
decay = sqrt(2 * film / (conductivity * thickness))
heat = conductivity * thickness * decay * (base - air) * tanh(decay * (length + thickness / 2))
print(f"HEAT FLOW = {heat:.4E} W/m")
"""
workspace = tempfile.TemporaryDirectory()
folder = Path(workspace.name)
(folder / "solver.py").write_text(SOLVER)

# %%
# The wrapper writes the input file, starts the program and reads its output. Each run has its own
# directory, since several run at once. OpenTURNS passes the material as a code.
NAMES = ["length", "thickness", "film", "base", "air", "material"]
MATERIALS = ["steel", "aluminium", "brass"]


def heat_flow(point: ot.Point) -> list[float]:
    *numbers, code = point
    entries = zip(NAMES, [*numbers, MATERIALS[int(code)]], strict=True)
    run = Path(tempfile.mkdtemp(prefix="run", dir=folder))
    (run / "fin.inp").write_text("".join(f"{name} {value}\n" for name, value in entries))
    command = [sys.executable, "-S", folder / "solver.py"]
    listing = subprocess.check_output(command, cwd=run, text=True)
    return [float(listing.split()[3])]


model = ot.PythonFunction(len(NAMES), 1, heat_flow)
model.setOutputDescription(["heat"])
distribution = ot.JointDistribution(
    [
        ot.Uniform(0.03, 0.08),  # m
        ot.Uniform(1e-3, 3e-3),  # m
        ot.LogNormal(np.log(60.0), 0.25),  # W/m²/K
        ot.Normal(90.0, 5.0),  # °C
        ot.Uniform(15.0, 35.0),  # °C
        ot.FiniteDiscreteDistribution([[0.0], [1.0], [2.0]]),
    ]
)
distribution.setDescription(NAMES)

# %%
# The model has no gradient, so 60 runs are 60 calls of the solver. Threads suit a model that waits
# for a program. Each run is in the checkpoint as soon as it ends.


def study() -> otp.PoincareResult:
    ot.RandomGenerator.SetSeed(0)
    algo = otp.PoincareAlgorithm.FromModel(model, distribution, 60)
    algo.setCategoricalInputs(["material"])
    algo.setCheckpointPath(folder / "runs.jsonl")
    with ThreadPoolExecutor(4) as executor:
        algo.setExecutor(executor)
        algo.run()
    print("Calls of the solver so far:", len(list(folder.glob("run*/fin.inp"))))
    return algo.getResult()


result = study()
print(result)

# %%
# After a crash or Ctrl-C, start the same script again. It repeats one stored run, to check that the
# solver is the same, and then does only those that are missing. Here none is.
result = study()

# %%
# This solver is quick, so we can afford to check the estimated error on new points.
inputs = distribution.getSample(100)
flows = np.array(model(inputs))
error = np.sqrt(np.mean((np.array(result.getMetaModel()(inputs)) - flows) ** 2)) / flows.std()
print(f"Relative error: {result.getRelativeError()[0]:.1e} estimated, {error:.1e} on new points")
workspace.cleanup()

# %%
# The material has Sobol' indices like any other input.
View(otp.PoincareSensitivity(result).drawSobolIndices()).save("external_solver.png")
print("Saved external_solver.png")
