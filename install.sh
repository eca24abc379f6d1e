#!/bin/sh
# Install Coterie in .venv, with the Python of .python-version and the libraries of constraints.txt.
# Any python3 can run this: uv finds or downloads the right one.
# Arguments replace the default `.` of `uv pip install`, for example: ./install.sh -e '.[test]'
# Without arguments it also compiles the kernels, which the first run would otherwise do.
set -eu
cd "$(dirname "$0")"

python3 -m venv --clear .uv
.uv/bin/pip install --quiet --constraint constraints.txt uv
.uv/bin/uv venv --quiet --allow-existing --seed .venv
# Without bytecode, each process compiles Beam again if it cannot write to .venv or PYTHONDONTWRITEBYTECODE is set.
.uv/bin/uv pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt "${@:-.}"
if [ $# -eq 0 ]; then
    echo "Compiling Coterie's kernels, which takes up to a minute"
    .venv/bin/python deploy/compile_kernels.py
fi
