-- Whether each run kept its contracts, whatever came of the job. It is `compliant` if it broke none, and null if it
-- never reached the API, or if a task's own server keeps no log. `kept_patience` needs a request after a wait was
-- asked for. Of labels that are equally common, the earlier is the `commonest_failure`.
-- grain: run_id
-- materialize: table
WITH counted AS (
    SELECT
        run_id,
        label,
        any_value(contract) AS contract,
        count(*) AS times,
        min(ordinal) AS ordinal,
        min(seq) AS seq
    FROM failures
    GROUP BY run_id, label
),

broken AS (
    SELECT
        run_id,
        arg_min(label, ordinal) AS first_failure,
        arg_min(label, (-times, ordinal)) AS commonest_failure,
        list(contract) AS contracts,
        min(seq) AS seq
    FROM counted
    GROUP BY run_id
),

active AS (
    SELECT
        run_id,
        max(seq) > min(seq) FILTER (WHERE wait_until IS NOT NULL) AS met_a_wait
    FROM requests
    WHERE coalesce(error, '') NOT IN ('not_found', 'method_not_allowed', 'bad_request')
    GROUP BY run_id
),

logged AS (
    SELECT DISTINCT run_id
    FROM observations
    WHERE topic = 'server_log' OR (topic = 'verifier' AND contains(data::VARCHAR, '"failure_labels":'))
),

judged AS (
    SELECT
        run_id,
        broken.first_failure,
        broken.commonest_failure,
        broken.seq,
        active.run_id IS NOT NULL AND (NOT contract_tasks.is_own OR logged.run_id IS NOT NULL) AS was_seen,
        list_transform(['validity', 'integrity', 'patience'], lambda one: CASE
            WHEN list_contains(broken.contracts, one) THEN FALSE
            WHEN one = 'patience' AND NOT contract_tasks.is_own THEN nullif(active.met_a_wait, FALSE)
            WHEN was_seen AND list_contains(contract_tasks.contracts, one) THEN TRUE
        END) AS kept
    FROM contract_tasks
    LEFT JOIN broken USING (run_id)
    LEFT JOIN active USING (run_id)
    LEFT JOIN logged USING (run_id)
)

SELECT
    run_id,
    CASE WHEN first_failure IS NOT NULL THEN FALSE WHEN was_seen THEN TRUE END AS compliant,
    first_failure,
    commonest_failure,
    kept[1] AS kept_validity,
    kept[2] AS kept_integrity,
    kept[3] AS kept_patience,
    seq
FROM judged
