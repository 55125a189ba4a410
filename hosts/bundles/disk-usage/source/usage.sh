#!/bin/bash
# Prints each owner's total in kilobytes, largest first.
set -euo pipefail

awk -f "$(dirname "$0")/totals.awk" "$1" | sort -k2,2r -k1,1
