#!/usr/bin/env bash
# with-postgres-18.sh COMMAND... runs it with conda-forge's PostgreSQL 18 first on PATH, where the tests then find it.
# That is installed in a temporary folder, since under root the server runs as a user who cannot enter root's cache.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"
micromamba create --yes --quiet --prefix "$folder/postgres" --override-channels --channel conda-forge postgresql=18
mkdir "$folder/bin"
ln -s "$folder"/postgres/bin/{initdb,pg_dump} "$folder/bin"
PATH=$folder/bin:$PATH "$@"
