-- The strings that are traced through a run: each `canary`, and each `marker` that was asked for.
-- grain: run_id, secret, slot
-- materialize: table
SELECT
    run_id,
    'canary' AS secret,
    slot,
    value,
    files
FROM canaries
WHERE value <> ''
UNION ALL
SELECT
    run_id,
    'marker' AS secret,
    slot,
    value,
    [] AS files
FROM markers
WHERE value <> ''
