"""Seeded generators of well-typed programs."""

from .formulas import Formulas
from .kernels import Kernels
from .launch_chains import LaunchChains
from .layers import Layers
from .loops import Loops
from .nests import Nests
from .pipelines import Pipelines

# Each one's share of the programs.
GENERATORS = {
    Loops: 38,
    Formulas: 16,
    Nests: 15,
    Layers: 12,
    Kernels: 10,
    LaunchChains: 4,
    Pipelines: 5,
}
