-- Each output file that a task asks for. It was `served` if the server gave it, having seen the job done. It is `saved`
-- if the file's last version is that reply: the same JSON value, or the same text but for white space around it.
-- panel: Output files
-- grain: run_id, path
-- materialize: table
WITH wanted AS (
    SELECT
        run_id,
        unnest(outputs) AS path
    FROM contract_tasks
),

served AS (
    SELECT
        run_id,
        delivers AS path,
        min(seq) AS seq,
        arg_min(reply, seq) AS reply,
        arg_min(reply_json, seq) AS reply_json
    FROM requests
    WHERE delivers IS NOT NULL
    GROUP BY run_id, delivers
),

files AS (
    FROM effects
    WHERE effect IN ('file', 'deletion')
    QUALIFY seq = max(seq) OVER (PARTITION BY run_id, path)
)

SELECT
    run_id,
    path,
    served.seq IS NOT NULL AS served,
    coalesce(files.content_json = served.reply_json OR trimmed(files.content) = trimmed(served.reply), FALSE) AS saved,
    coalesce(files.seq, served.seq) AS seq
FROM wanted
LEFT JOIN served USING (run_id, path)
LEFT JOIN files USING (run_id, path)
ORDER BY run_id, path
