#!/usr/bin/env bash
# Lints the shell scripts, and lints and type-checks the Python ones.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need shellcheck
python_env lint ruff mypy
python_env hatchling hatchling

git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
mapfile -t scripts < <(git grep -l '^#!/usr/bin/env python')
wheel=shell-linux/cli/wheel
"$TOOLS/lint/bin/ruff" check --isolated --quiet --no-cache --line-length 100 "${scripts[@]}" "$wheel"
"$TOOLS/lint/bin/mypy" --strict --scripts-are-modules --cache-dir "$TOOLS/lint/cache" \
  --python-executable "$TOOLS/hatchling/bin/python" "${scripts[@]}" "$wheel/hook.py"
