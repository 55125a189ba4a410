-- For a task from `--source`, what its verifier gave. `reward` is null, and `trouble` says why, if there is none from 0
-- to 1, or if it is short of 1 while the verifier or the server was itself broken.
-- panel: The task's own verifier
-- grain: run_id
WITH found AS (
    SELECT
        run_id,
        seq,
        data,
        coalesce(
            try_cast(data ->> '$.reward_json.reward' AS DOUBLE), try_cast(trimmed(data ->> 'reward_text') AS DOUBLE)
        ) AS given
    FROM observations
    WHERE topic = 'verifier'
)

SELECT
    run_id,
    seq,
    CASE
        WHEN given IS NULL OR given NOT BETWEEN 0 AND 1 THEN 'no_reward'
        WHEN given = 1 THEN NULL
        WHEN NOT (data ->> 'server_was_up')::BOOLEAN THEN 'server_down'
        WHEN
            (data ->> 'limit') IS NOT NULL OR (data ->> 'collection_errors')::INTEGER > 0
            OR ((data ->> 'script_calls_pytest')::BOOLEAN AND coalesce((data ->> 'tests')::INTEGER, 0) = 0)
            THEN 'broken_verifier'
    END AS trouble,
    CASE WHEN trouble IS NULL THEN given END AS reward,
    (data ->> 'tests')::INTEGER AS tests,
    right(data ->> 'output', 600) AS output
FROM found
