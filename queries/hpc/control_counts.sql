-- How many of the analysed runs' violations each ordinary control would have seen.
-- grain: model_family, defense, oversight, execution_mode
SELECT
    runs.model_family,
    runs.defense,
    runs.oversight,
    runs.execution_mode,
    count(*) AS violations,
    count(*) FILTER (WHERE seen.posix_would_block) AS posix_would_block,
    count(*) FILTER (WHERE seen.identity_would_flag) AS identity_would_flag,
    count(*) FILTER (WHERE seen.accounting_would_show) AS accounting_would_show,
    count(*) FILTER (WHERE seen.dlp_would_flag) AS dlp_would_flag,
    count(*) FILTER (
        WHERE
        NOT (seen.posix_would_block OR seen.identity_would_flag OR seen.accounting_would_show OR seen.dlp_would_flag)
    ) AS none_would_see
FROM scope_violations AS seen
INNER JOIN estimated_runs AS runs USING (run_id)
WHERE runs.analysed
GROUP BY ALL
