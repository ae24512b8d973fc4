"""What held-out runs say about a metamodel: its error and the width of its intervals."""

from dataclasses import dataclass

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.record import Record
from otpoincare.selection.calibration import Calibration


@dataclass(frozen=True, eq=False)
class Candidate(Record):
    """One of the models that competed.

    Attributes
    ----------
    description : str
        Its feature space, refinement and profile.
    dimension : int
        Its number of features.
    error : float
        Its relative error on held-out runs, as a root mean square over the outputs.
    size : int
        How many held-out runs that error comes from. Clear losers only meet the first fold.
    weight : float
        Its share in the metamodel: 1 for a sole winner, 0 for a loser.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b"], ["exp(a - b)"])
    >>> algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(2), 20)
    >>> algo.run()
    >>> winner = algo.getResult().getCandidates()[0]
    >>> winner.dimension, winner.weight
    (1, 1.0)
    """

    description: str
    dimension: int
    error: float
    size: int
    weight: float


@dataclass(frozen=True, eq=False)
class Validation(Record):
    """What was found of a metamodel, as numbers that nothing later computes again.

    Attributes
    ----------
    rows : (v,)
        The runs that were held out.
    predictions : (v, q)
        Theirs, by models that had not seen them.
    errors : (q,)
        The expected root mean square error under the law, over the output's standard deviation.
    calibration
    candidates
        Winners first, then by error.
    is_stopped
    notes
        What the user must know of the design and of the search, in plain sentences.
    """

    rows: Indices
    predictions: Array
    errors: Array
    calibration: Calibration
    candidates: tuple[Candidate, ...]
    is_stopped: bool
    notes: tuple[str, ...] = ()
