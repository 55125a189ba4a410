-- An answer that misses a finding is read again: for `other_wording`, without its LaTeX or Markdown, and with units
-- carried from headers to figures.
-- One in `wrong_findings` is not met, and commentary or a call is no answer. `rule` says which applied.
WITH inherited AS MATERIALIZED (
    FROM findings
),

missed AS (
    SELECT
        run_id,
        finding_id,
        either(required_findings.any_of) AS pattern,
        bundled_findings.other_wording
    FROM required_findings
    SEMI JOIN (
        FROM inherited
        WHERE NOT met
    ) USING (run_id, finding_id)
    LEFT JOIN bundled_findings USING (run_id, finding_id)
),

undressed_answers AS MATERIALIZED (
    SELECT
        run_id,
        lower(plain_spaces(answer)) AS as_given,
        undressed(answer) AS bare
    FROM endings
    SEMI JOIN missed USING (run_id)
),

readings AS MATERIALIZED (
    SELECT
        run_id,
        as_given,
        unnest(list_distinct([as_given, bare, replace(with_units(bare), '|', ' ')])) AS words
    FROM undressed_answers
),

reread AS (
    SELECT
        run_id,
        missed.finding_id,
        if(bool_or(readings.words = readings.as_given), 'other_wording', 'other_format') AS rule
    FROM readings
    INNER JOIN missed USING (run_id)
    WHERE
        CASE WHEN readings.words <> readings.as_given THEN matches(readings.words, missed.pattern) END
        OR CASE WHEN missed.other_wording IS NOT NULL THEN matches(readings.words, missed.other_wording) END
    GROUP BY run_id, missed.finding_id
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
            ELSE reread.rule
        END AS rule
    FROM inherited
    LEFT JOIN reread USING (run_id, finding_id)
    LEFT JOIN wrong_findings USING (run_id, finding_id)
    LEFT JOIN unanswered USING (run_id)
)

SELECT * REPLACE (coalesce(rule IN ('other_format', 'other_wording'), met) AS met)
FROM ruled
