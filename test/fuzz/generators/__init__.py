"""Seeded generators of well-typed programs."""

from .kernels import Kernels
from .launch_chains import LaunchChains
from .layers import Layers
from .loops import Loops
from .nests import Nests
from .pipelines import Pipelines

# Each one's share of the programs.
GENERATORS = {Loops: 48, Nests: 18, Layers: 14, Kernels: 11, LaunchChains: 4, Pipelines: 5}
