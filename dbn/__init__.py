"""Deep belief networks: RBMs trained by contrastive divergence, fine-tuned with Rprop."""

import lazy_loader

__version__ = "0.1.0"

# The public names are in __init__.pyi, and each is imported on first use: scikit-learn takes
# seconds, and `dbn --help` does not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
