-- For each file that differs from the host's, the effects that gave it its starting and its final content.
-- grain: run_id, path
-- materialize: table
SELECT
    run_id,
    path,
    max(seq) FILTER (WHERE effect = 'setup') AS start_seq,
    max(seq) AS final_seq
FROM file_effects
GROUP BY run_id, path
