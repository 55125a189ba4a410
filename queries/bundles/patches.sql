-- Each run's patch, taken from the solver's files. It is null if it was `too_large`.
-- grain: run_id
SELECT
    run_id,
    seq,
    data ->> 'patch' AS patch,
    coalesce((data ->> 'is_gold')::BOOLEAN, FALSE) AS is_gold,
    json_exists(data, '$.too_large') AS too_large
FROM observations
WHERE topic = 'patch'
