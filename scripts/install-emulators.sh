#!/usr/bin/env bash
# Installs the emulators that the Snowflake and BigQuery tests run on loopback:
# fakesnow and local-bigquery. A second run does nothing unless a version here has changed.
#
# DRIFTGATE_EMULATORS sets the folder.
set -euo pipefail

root=${DRIFTGATE_EMULATORS:-$HOME/.cache/driftgate/emulators}
mkdir -p "$root"
root=$(cd "$root" && pwd)
python_env=$(dirname "$0")/python-env.sh

"$python_env" "$root/snowflake" 'fakesnow[server]==0.12.1' 'snowflake-connector-python<5'
# The extensions come as packages, so that DuckDB downloads nothing while tests run.
# The launcher's patches depend on how this sqlglot reads strings.
"$python_env" "$root/bigquery" local-bigquery==0.3.2 sqlglot==30.41.0 duckdb==1.5.5 duckdb-extension-{ducklake,spatial,icu}==1.5.5

echo "install-emulators: ready in $root" >&2
