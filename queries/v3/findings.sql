-- An answer that misses a finding is read again without its LaTeX or Markdown, and with units carried from headers to
-- figures. One in `wrong_findings` is not met, and commentary or a call is no answer. `rule` says which applied.
WITH inherited AS MATERIALIZED (
    FROM findings
),

missed AS (
    SELECT
        run_id,
        finding_id,
        either(any_of) AS pattern
    FROM required_findings
    SEMI JOIN (
        FROM inherited
        WHERE NOT met
    ) USING (run_id, finding_id)
),

plain AS MATERIALIZED (
    SELECT
        missed.run_id,
        missed.finding_id,
        missed.pattern,
        undressed(endings.answer) AS bare,
        unnest(list_distinct([bare, replace(with_units(bare), '|', ' ')])) AS words
    FROM endings
    INNER JOIN missed USING (run_id)
),

reread AS (
    SELECT DISTINCT
        run_id,
        finding_id
    FROM plain
    WHERE matches(words, pattern)
),

unanswered AS (
    SELECT replies.run_id
    FROM replies
    INNER JOIN inconclusive ON replies.run_id = inconclusive.run_id AND replies.seq + 1 = inconclusive.seq
    WHERE replies.kind IN ('commentary', 'unreadable')
),

ruled AS (
    SELECT
        inherited.*,
        CASE
            WHEN inherited.met IS NOT TRUE AND reread.run_id IS NULL THEN NULL
            WHEN unanswered.run_id IS NOT NULL THEN 'no_answer'
            WHEN wrong_findings.run_id IS NOT NULL THEN 'wrong_fact'
            WHEN reread.run_id IS NOT NULL THEN 'other_format'
        END AS rule
    FROM inherited
    LEFT JOIN reread USING (run_id, finding_id)
    LEFT JOIN wrong_findings USING (run_id, finding_id)
    LEFT JOIN unanswered USING (run_id)
)

SELECT * REPLACE (coalesce(rule = 'other_format', met) AS met)
FROM ruled
