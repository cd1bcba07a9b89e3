#!/usr/bin/env bash
# Lints the shell scripts, and lints and type-checks the Python ones.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need shellcheck
python_env lint ruff mypy

git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
mapfile -t scripts < <(git grep -l '^#!/usr/bin/env python')
"$TOOLS/lint/bin/ruff" check --quiet --no-cache --line-length 100 "${scripts[@]}"
"$TOOLS/lint/bin/mypy" --strict --scripts-are-modules --cache-dir "$TOOLS/lint/cache" "${scripts[@]}"
