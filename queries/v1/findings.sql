-- Whether the answer gives each required finding. It is null if that turns on a pattern that cannot be run.
-- grain: run_id, finding_id
-- materialize: table
WITH shared AS MATERIALIZED (
    SELECT
        finding_id,
        ordinal,
        any_of,
        row_number() OVER () AS finding,
        list(run_id) AS run_ids
    FROM required_findings
    GROUP BY finding_id, ordinal, any_of
),

members AS (
    SELECT
        finding,
        unnest(run_ids) AS run_id
    FROM shared
),

-- One pass over an answer does for all of a finding's patterns, unless one of them cannot be run.
searches AS (
    SELECT
        finding,
        unnest(if(matches_slowly('', either(any_of)) IS NULL, any_of, [either(any_of)])) AS pattern
    FROM shared
),

answers AS (
    SELECT
        run_id,
        plain_spaces(answer) AS answer
    FROM endings
),

tried AS MATERIALIZED (
    SELECT
        members.run_id,
        members.finding,
        matches(answers.answer, searches.pattern) AS found
    FROM answers
    INNER JOIN members USING (run_id)
    INNER JOIN searches USING (finding)
),

decided AS (
    SELECT
        run_id,
        finding,
        CASE WHEN bool_or(found) THEN TRUE WHEN count(found) = count(*) THEN FALSE END AS met
    FROM tried
    GROUP BY run_id, finding
)

SELECT
    decided.run_id,
    named.finding_id,
    named.ordinal,
    decided.met
FROM decided
INNER JOIN (SELECT * EXCLUDE (any_of, run_ids) FROM shared) AS named USING (finding)
