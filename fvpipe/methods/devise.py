"""DeViSE (Frome et al. 2013): a hidden layer, and a step against the first violator drawn."""

from fvpipe.methods.ale import Ranking
from fvpipe.methods.low_rank import LowRank


class FirstViolator(Ranking):
    weighted = False
    rate_factor = 30


class Hidden(LowRank):
    """F(x, y) = tanh(U x)' (V phi(y)), with `rank` hidden units."""

    squash = True
