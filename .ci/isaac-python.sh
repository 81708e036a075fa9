#!/usr/bin/env bash
# Makes the Python 3.8 environment in which the tests run Isaac Gym's worker against its double.
# Usage: bash .ci/isaac-python.sh DIR; export BLIND_TEST_PYTHON38=DIR/bin/python
set -euo pipefail

prefix=$(realpath -m "${1:?usage: isaac-python.sh DIR}")
conda=(python=3.8 pip numpy=1.23.5 pytorch-cpu=2.4)
wheels=(mujoco==3.2.3 isaacgym-stubs==1.1rc4) # without dependencies: MuJoCo's are for rendering
wanted="${conda[*]} ${wheels[*]}"
stamp=$prefix/.blind-packages

[[ -x $prefix/bin/python && -f $stamp && $(<"$stamp") == "$wanted" ]] && exit 0
[[ -d $prefix/conda-meta ]] && verb=install || verb=create
micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${conda[@]}"
env -u PYTHONPATH "$prefix/bin/python" -m pip install --quiet --no-deps --only-binary :all: "${wheels[@]}"
MUJOCO_GL=disable "$prefix/bin/python" -c 'import mujoco, torch'
echo "$wanted" >"$stamp"
