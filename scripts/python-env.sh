#!/usr/bin/env bash
# python-env.sh FOLDER REQUIREMENT... gives FOLDER a Python 3.13 with those packages, unless the same call has finished before.
set -euo pipefail

folder=$1
shift
[ "$(cat "$folder/.installed" 2>/dev/null)" != "$*" ] || exit 0
echo "python-env: $1" >&2
rm -rf "$folder"
if python3.13 -c '' 2>/dev/null; then
  python3.13 -m venv "$folder"
elif command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge python=3.13 pip
else
  echo "python-env: put python3.13 or micromamba on PATH" >&2
  exit 1
fi
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"
echo "$*" >"$folder/.installed"
