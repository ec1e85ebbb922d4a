#!/bin/sh
# Run the kernels' tests on an emulated Graviton 2, from the root of a checkout, on Linux.
#
#     benchmarks/emulated_arm.sh FOLDER [pytest's arguments]
#
# It needs qemu-user, micromamba and pip. The first call installs an aarch64 Python in FOLDER.
set -eu
arm=$(realpath "${1:?Name a folder for the aarch64 Python.}")
shift

if [ ! -e "$arm/installed" ]; then
    micromamba create --yes --quiet --platform linux-aarch64 --prefix "$arm/python" \
        --channel conda-forge python=3.11 libstdcxx sysroot_linux-aarch64
    install() {
        python3 -m pip install --quiet --upgrade --target "$arm/packages" \
            --python-version 3.11 --only-binary :all: --platform manylinux_2_28_aarch64 \
            --platform manylinux2014_aarch64 "$@"
    }
    install 'numba<0.69' 'numpy<2.5' hypothesis pandas pillow pooch psutil pytest requests \
        safetensors scikit-learn tqdm unlzw3 filelock fsspec jinja2 networkx sympy typing-extensions
    install --no-deps torch==2.9.1  # pip would pick the dependencies for the host: CUDA
    touch "$arm/installed"
fi

links=$(mktemp -d)
trap 'rm -r "$links"' EXIT
ln -s "$PWD/dbn" "$links/dbn"
ln -s "$PWD/datasets" "$links/dbn_datasets"
# The other tests start a Python of their own, which would not be emulated, or need a GPU.
[ $# -gt 0 ] || set -- $(
    printf 'tests/backends/test_%s.py ' kernels cd chains learning rprop minibatch dropout autoencoder
)
export PYTHONPATH="$links:$arm/packages" NUMBA_CACHE_DIR="$arm/kernels"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# LLVM would read the host's name and features from /proc/cpuinfo.
export NUMBA_CPU_NAME=neoverse-n1 NUMBA_CPU_FEATURES=+neon
qemu-aarch64 -cpu neoverse-n1 -L "$arm/python/aarch64-conda-linux-gnu/sysroot" \
    "$arm/python/bin/python3.11" -m pytest -p no:cacheprovider "$@"
