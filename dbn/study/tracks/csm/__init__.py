"""The CSM study of Yao et al. (2021), on ResNets."""

# What a ResNet's run leaves in a result folder, beside its record.
NETWORK, FEATURES = "networks/{id}.safetensors", "features/{id}.npz"
CHECKPOINT = "checkpoints/{id}.safetensors"
