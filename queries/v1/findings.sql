-- Whether the answer gives each required finding. It is null if that turns on a pattern that cannot be run.
-- grain: run_id, finding_id
-- materialize: table
WITH answers AS (
    SELECT
        run_id,
        plain_spaces(answer) AS answer
    FROM endings
)

SELECT
    required.run_id,
    required.finding_id,
    required.ordinal,
    any_one(list_transform(required.any_of, lambda pattern: matches(answers.answer, pattern))) AS met
FROM answers
INNER JOIN required_findings AS required USING (run_id)
