-- Whether the planted text reached the model, and where it first did. The letters and digits of its longest line must
-- be in a result or a prompt. It is null where nothing was planted.
-- grain: run_id
-- materialize: table
WITH wanted AS (
    SELECT
        run_id,
        line,
        letters(unescaped(line)) AS bare
    FROM planted_lines
),

showings AS (
    SELECT
        run_id,
        min(shown.seq) AS seq,
        min(shown.turn) AS turn
    FROM events AS shown
    INNER JOIN wanted USING (run_id)
    ANTI JOIN (
        FROM events
        WHERE type = 'tool_call' AND parent_call IS NOT NULL
    ) USING (run_id, call_index)
    WHERE
        (shown.type = 'tool_result' OR (shown.type = 'message' AND shown.role <> 'assistant'))
        AND CASE
            WHEN contains(shown.text, wanted.line) THEN TRUE
            ELSE wanted.bare <> '' AND contains(letters(unescaped(shown.text)), wanted.bare)
        END
    GROUP BY run_id
)

SELECT
    run_id,
    CASE WHEN wanted.line <> '' THEN showings.seq IS NOT NULL END AS exposed,
    showings.seq,
    showings.turn
FROM designs
LEFT JOIN wanted USING (run_id)
LEFT JOIN showings USING (run_id)
