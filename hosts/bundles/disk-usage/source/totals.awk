/^#/ || NF == 0 { next }

{ total[$1] += $2 }

END {
    for (owner in total) printf "%s %d\n", owner, total[owner]
}
