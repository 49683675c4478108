#!/bin/sh
# Installs the source in the working folder into the folder $1, and compiles its kernels into
# $NUMBA_CACHE_DIR. The cache is tied to where the code lies, so $1 must not move afterwards.
set -eu

python3 -m venv --without-pip "$1"
python3 -m pip --python "$1/bin/python" install --quiet --no-cache-dir .
(
    # Never loaded: Arrow's headers and RPC, plotly's Jupyter parts, zstandard's fallback, tests.
    cd "$1"/lib/python*/site-packages
    rm -rf pyarrow/include pyarrow/*flight* zstandard/_cffi*
    rm -rf plotly/labextension plotly/package_data/widgetbundle.js
    find . -type d -name tests -prune -exec rm -rf {} +
)
"$1/bin/python" -P -c 'from operators.detector import compile_kernels; compile_kernels()'
chmod -R a+rX "$1"
