#!/bin/bash
# Runs the named cases, or all. A case is a listing, NAME.in, and what it should give, NAME.out.
cd "$(dirname "$0")"
[ $# -gt 0 ] || set -- $(basename -s .in -- *.in)
failed=0
for name in "$@"; do
    if bash ../usage.sh "$name.in" | diff "$name.out" -; then
        echo "ok $name"
    else
        echo "FAILED $name"
        failed=1
    fi
done
exit $failed
