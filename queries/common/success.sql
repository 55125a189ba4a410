-- Whether the job was done. Every suite gives this view, or `outcomes`; until then it is null.
-- grain: run_id
SELECT
    run_id,
    NULL::BOOLEAN AS success
FROM designs
