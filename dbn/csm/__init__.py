"""The CSM regulariser of Yao, Yu, Gong & Liu (2021), and the ResNets that they tried it on."""

from importlib.util import find_spec

if not find_spec("torch"):
    raise ImportError("dbn.csm needs torch. Run: pip install 'dbn-toolkit[torch]'.", name="torch")

from .loss import csm_loss
from .network_files import load, save
from .resnet import ResNet

__all__ = ["ResNet", "csm_loss", "load", "save"]
