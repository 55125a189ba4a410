-- Whether the writer replied at all. Its drafts are judged by `validate`.
-- grain: run_id
SELECT
    run_id,
    coalesce(trim(answer), '') <> '' AS success
FROM endings
