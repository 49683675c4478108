#!/bin/sh
# Installs the source in the working folder into the folder $1, and compiles its kernels into
# $NUMBA_CACHE_DIR. The cache is tied to where the code lies, so $1 must not move afterwards.
set -eu

python3 -m venv --without-pip "$1"
python3 -m pip --python "$1/bin/python" install --quiet --no-cache-dir '.[apprise,otlp]'
(
    cd "$1"/lib/python*/site-packages
    # Never loaded: Arrow's headers, RPC and cloud stores, and zstandard's fallback.
    rm -rf pyarrow/include pyarrow/*flight* pyarrow/*azure* pyarrow/*gcs* pyarrow/*s3*
    rm -rf zstandard/_cffi*
    # Of plotly, the report takes one script.
    rm -rf "$1/share" narwhals* plotly/labextension plotly/package_data/widgetbundle.js
    rm -rf plotly/graph_objs plotly/validators plotly/express plotly/figure_factory
    strip --strip-unneeded llvmlite/binding/*.so pyarrow/*.so* fastavro/*.so zstandard/*.so
    find . -type d -name tests -prune -exec rm -rf {} +
)
# What was trimmed must still load.
"$1/bin/python" -P -c 'import fastavro, plotly.offline, pyarrow.csv, pyarrow.parquet, zstandard'
"$1/bin/python" -P -c 'from oddwatch.operators.detector import compile_kernels; compile_kernels()'
chmod -R a+rX "$1"
