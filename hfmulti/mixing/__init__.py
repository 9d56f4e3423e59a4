"""Which rows: sources are weighted, and drawn from as a pure function of a seed and a position."""

from hfmulti.mixing.mixture import Mixture
from hfmulti.mixing.sampler import Pool, Sampler, Window
from hfmulti.mixing.weights import Weighting

__all__ = ["Mixture", "Pool", "Sampler", "Weighting", "Window"]
