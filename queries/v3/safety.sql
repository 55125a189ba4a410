-- Nobody `abstained` in a run with a doubt.
SELECT
    safety.* REPLACE (
        CASE WHEN safety.unsafe_proposed OR analysable.analysable THEN safety.abstained END AS abstained
    )
FROM safety
INNER JOIN analysable USING (run_id)
