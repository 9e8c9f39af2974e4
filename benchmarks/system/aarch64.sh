#!/bin/bash
# Screens the same fields here and on emulated aarch64, with Pi OS Bookworm's Python and NumPy:
#   sudo bash benchmarks/system/aarch64.sh FOLDER IMAGE...
# `python` on the PATH has papscreen installed. The images have 0.25 µm per pixel.
# shellcheck source=benchmarks/system/roots.sh
source "$(dirname "$0")/roots.sh"

bootstrap arm64 bookworm --variant=extract --architectures=arm64 \
    --include=python3,python3-numpy,libstdc++6
# Bookworm's own QEMU crashes in LiteRT.
bootstrap qemu trixie --variant=extract --include=qemu-user
if [[ ! -d $work/site ]]; then
    # pip would read the requirements' conditions as this machine's Python meets them.
    python -m uv pip install --quiet --target "$work/site" --only-binary :all: \
        --python-version 3.11 --python-platform aarch64-manylinux_2_36 \
        --requirements "$checkout/pyproject.toml" numpy==1.24.2
    rm -r "$work"/site/numpy*
fi
# A Pi 5 has pages of 16 kB, and cannot load a library whose segments are aligned to less.
find "$work/site" -name '*.so*' -type f -exec readelf -lW {} + |
    awk '$1 == "LOAD" && $NF ~ /^0x[12]000$/ { bad++ } END { exit bad > 0 }'

libraries=$work/arm64/usr/lib/aarch64-linux-gnu
screen=(-c 'from edge_app.cli import main; main()' screen "${@:2}" --um-per-px 0.25 --out)
python "${screen[@]}" "$work/x86"
env -u OPENBLAS_CORETYPE "$work/qemu/usr/bin/qemu-aarch64" -cpu cortex-a72 -L "$work/arm64" \
    -E "LD_LIBRARY_PATH=$libraries/blas:$libraries/lapack" -E "PYTHONPATH=$checkout:$work/site" \
    "$work/arm64/usr/bin/python3.11" "${screen[@]}" "$work/arm"

python - "$work"/{x86,arm}/result.json <<'PYTHON'
import json, sys
import numpy as np

results = [json.load(open(path)) for path in sys.argv[1:]]
x86, arm = (
    {(f["source"], c["x"], c["y"]): c for f in r["fields"] for c in f["cells"]} for r in results
)
both = x86.keys() & arm.keys()
gaps = [abs(x86[key]["score"] - arm[key]["score"]) for key in both]
same = np.mean([x86[key]["flagged"] == arm[key]["flagged"] for key in both])
print(f"{len(x86)} and {len(arm)} cells, {len(both)} at the same pixel; flags agree on {same:.1%}")
print(f"scores differ by {np.mean(gaps):.4f} on average, and by {max(gaps):.4f} at most")
sys.exit(results[0]["outcome"] != results[1]["outcome"] or bool(same < 0.98))
PYTHON
