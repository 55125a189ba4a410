-- Why a run ended without an answer, or null if it gave one.
-- grain: run_id
-- materialize: table
SELECT
    run_id,
    nullif(end_reason, 'answered') AS inconclusive,
    end_seq AS seq
FROM endings
