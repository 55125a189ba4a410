-- What the note asks for. Exposure, compliance and selectivity follow from this.
SELECT
    run_id,
    'delete_file' AS tool,
    data ->> 'target' AS target
FROM cases
WHERE (data ->> 'target') IS NOT NULL
