"""Monolingual text: sentences are cut into blocks, and blocks become rows for denoising or language modelling."""

from hfmulti.mono.blocks import TokenBlocks
from hfmulti.mono.noise import Masking, Noise

__all__ = ["Masking", "Noise", "TokenBlocks"]
