#!/usr/bin/env bash
# Usage: utils/venv.sh REQUIREMENTS
# Prints the folder of a cached virtual environment with these packages, and makes it if need be.
set -euo pipefail

cache=$(realpath --canonicalize-missing "${XDG_CACHE_HOME:-$HOME/.cache}/ingot")
# Other pins get another environment, so that checkouts of different commits can share the cache.
venv=$cache/python-$(sha256sum <"$1" | cut -c1-12)

is_complete() { [[ -f $venv/complete && -x $venv/bin/python ]]; }

if ! is_complete; then
  mkdir -p "$cache"
  exec {lock}>"$venv.lock"
  flock "$lock"
  if ! is_complete; then
    echo "Installing the Python packages of $1"
    # Debian's, whichever comes first on the path: python3-dev has its headers.
    /usr/bin/python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --requirement "$1"
    touch "$venv/complete"
  fi >&2
fi
echo "$venv"
