"""Mean curves, variance, clustering and similarity of trajectories, on CPUs and GPUs."""

import lazy_loader

__version__ = "0.2.0"

# The public names stand in __init__.pyi. Each is imported on first use, since Numba, pandas and scikit-learn take
# seconds together.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
