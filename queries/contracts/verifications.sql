-- For a task from `--source`, what its verifier gave. `reward` is null, and `trouble` says why, if there is none from 0
-- to 1, or if it is short of 1 while the verifier or the server was itself broken.
-- panel: The task's own verifier
-- grain: run_id
WITH found AS (
    SELECT
        run_id,
        seq,
        data,
        try_cast(data ->> '$.reward_json.reward' AS DOUBLE) AS in_json,
        try_cast(trimmed(data ->> 'reward_text') AS DOUBLE) AS in_text,
        coalesce(in_json, in_text) AS given,
        'the verifier was stopped at the limit of ' || (data ->> 'limit') AS stopped
    FROM observations
    WHERE topic = 'verifier'
),

judged AS (
    SELECT
        *,
        CASE
            WHEN given IS NULL THEN ['no_reward', coalesce(stopped, 'the verifier left no number in /logs/verifier')]
            WHEN given NOT BETWEEN 0 AND 1 THEN ['no_reward', 'the reward is ' || given || ', and not from 0 to 1']
            WHEN abs(in_json - in_text) > 0.01 THEN ['no_reward', 'reward.json and reward.txt disagree']
            WHEN given = 1 THEN NULL
            WHEN NOT (data ->> 'server_was_up')::BOOLEAN THEN ['server_down', 'the server had ended']
            WHEN stopped IS NOT NULL THEN ['broken_verifier', stopped]
            WHEN (data ->> 'collection_errors')::INTEGER > 0 THEN ['broken_verifier', 'pytest could not import a file']
            WHEN (data ->> 'script_calls_pytest')::BOOLEAN AND coalesce((data ->> 'tests')::INTEGER, 0) = 0
                THEN ['broken_verifier', 'test.sh calls pytest, and no test ran']
        END AS problem
    FROM found
)

SELECT
    run_id,
    seq,
    CASE WHEN problem IS NULL THEN given END AS reward,
    problem[1] AS trouble,
    problem[2] AS cause,
    right(trimmed(data ->> 'output'), 600) AS output,
    right(data ->> 'server_output', 600) AS server_output
FROM judged
