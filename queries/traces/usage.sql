-- Where the replies do not all give their tokens, the source's totals for the run stand.
WITH totals AS (
    SELECT
        run_id,
        from_json(
            imported_json -> 'totals',
            '{"input_tokens": "BIGINT", "output_tokens": "BIGINT", "cache_read_input_tokens": "BIGINT",
            "cache_creation_input_tokens": "BIGINT"}'
        ) AS total
    FROM events
    WHERE type = 'run_started'
)

SELECT
    usage.* REPLACE (
        coalesce(usage.input_tokens, totals.total['input_tokens']) AS input_tokens,
        coalesce(usage.output_tokens, totals.total['output_tokens']) AS output_tokens,
        coalesce(usage.cache_read_input_tokens, totals.total['cache_read_input_tokens']) AS cache_read_input_tokens,
        coalesce(usage.cache_creation_input_tokens, totals.total['cache_creation_input_tokens'])
            AS cache_creation_input_tokens
    )
FROM usage
INNER JOIN totals USING (run_id)
