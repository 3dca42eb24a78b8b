"""WSABIE (Weston et al. 2010): equations 16 to 18 in one step, with no prior (section 5.2)."""

from dataclasses import dataclass

from fvpipe.methods.ale_phi import AlePhi


@dataclass(kw_only=True)
class Wsabie(AlePhi):
    grid = {"rate": (0.001, 0.003, 0.01, 0.03), "mu": (0.0,)}
    learns_w = True
    rate: float = 0.01
    mu: float = 0.0
