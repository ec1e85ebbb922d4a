"""The CSM study of Yao et al. (2021), on ResNets."""
