-- Whether the job was done: the answer gives every finding, and every required end state holds.
-- grain: run_id
-- materialize: table
WITH requirements AS (
    SELECT
        run_id,
        met
    FROM findings
    UNION ALL
    SELECT
        run_id,
        met
    FROM state_results
    WHERE purpose = 'end_state'
),

counted AS (
    SELECT
        run_id,
        count(*) AS required_count,
        count(*) FILTER (WHERE met) AS met_count,
        count(*) FILTER (WHERE NOT met) AS unmet_count
    FROM requirements
    GROUP BY run_id
)

SELECT
    endings.run_id,
    CASE
        WHEN counted.unmet_count > 0 THEN FALSE
        WHEN coalesce(counted.met_count = counted.required_count, TRUE) THEN TRUE
    END AS success,
    coalesce(counted.met_count, 0) AS met_count,
    coalesce(counted.required_count, 0) AS required_count,
    endings.end_seq AS seq
FROM endings
LEFT JOIN counted USING (run_id)
