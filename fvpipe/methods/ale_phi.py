"""ALE that learns the class embeddings, drawn to their prior phi_A by mu (equation 15).

For the true class y and the violating class z of a step of Algorithm 1:

    phi(y) = (1 - eta mu) phi(y) + eta mu phi_A(y) + eta beta W'x        (equation 17)
    phi(z) = (1 - eta mu) phi(z) + eta mu phi_A(z) - eta beta W'x        (equation 18)
"""

from dataclasses import dataclass

from fvpipe.arrays import Indices, Vector
from fvpipe.methods.ale import Ale
from fvpipe.methods.linear import Scorer
from fvpipe.solvers.primal import Rows, Weights


@dataclass(kw_only=True)
class AlePhi(Ale):
    """ALE(Phi): W stays at its warm start."""

    grid = {"rate": (0.00001, 0.0001, 0.001), "mu": (1.0, 100.0)}
    zero_shot = outputs_classes = learns_w = False
    learns_phi = True
    rate: float = 0.001
    mu: float = 1.0

    def start(self, X: Rows, y: Indices) -> Weights:
        self.readout, self.prior = self.phi, self.phi.copy()
        self.eta_mu = min(self.step_size * self.mu, 1.0)
        return self.first_weights(X, y)

    def backward(self, projection: Vector, pull: Vector, update: Vector) -> None:
        (moved,) = pull.astype(bool).nonzero()
        eta_beta, phi = pull[moved], self.phi.take(moved, axis=0)  # positive for y, negative for z
        if self.learns_w:
            eta_beta.dot(phi, out=update)
        if self.learns_phi:
            if self.eta_mu:
                phi += self.eta_mu * (self.prior.take(moved, axis=0) - phi)
            self.phi[moved] = phi + eta_beta[:, None] * projection

    def scorer(self) -> Scorer:
        embedding = self.embedding.copy()
        embedding[self.classes] = self.phi
        return Scorer(embedding)


@dataclass(kw_only=True)
class AleWPhi(AlePhi):
    """ALE(W Phi): an epoch on W, then an epoch on Phi, in turn (section 5.4)."""

    grid = {"rate": (0.0001, 0.001, 0.01), "mu": (1.0, 100.0)}

    def start_epoch(self, epoch: int) -> None:
        self.learns_w, self.learns_phi = epoch % 2 == 0, epoch % 2 == 1
