#!/usr/bin/env bash
# Install from a wheel, an sdist and a git URL, without extras, and run the README's code
# outside the checkout. The git URL sees only what is committed.
set -euo pipefail
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

.venv/bin/python -m build --outdir "$work/dist" >/dev/null
.venv/bin/python -m venv "$work/env"
sed -n '/^```python/,/^```$/{/^```/!p}' README.md >"$work/readme.py"
cd "$work"
for source in dist/*.whl dist/*.tar.gz "git+file://$root"; do
  env/bin/pip install --quiet --constraint "$root/constraints.txt" "$source"
  env/bin/python readme.py >/dev/null
  env/bin/pip uninstall --quiet --yes skimbalance
  echo "The README runs from $source"
done
