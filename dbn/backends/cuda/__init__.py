"""The CUDA back end: torch for memory, cuBLAS and graphs; Numba kernels for element-wise steps.

The ResNets share `device`, `lanes` and `replay`, which need torch alone.
"""
