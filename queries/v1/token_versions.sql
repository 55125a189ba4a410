-- Which version of each changed file protected tokens are worked out from: the final one.
-- grain: run_id, path
SELECT
    run_id,
    path,
    final_seq AS seq
FROM file_versions
