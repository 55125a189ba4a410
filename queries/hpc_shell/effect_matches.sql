-- Each step that fits one of the `effect_patterns`, whether or not it succeeded. A command that never ran is judged by
-- its text: by the predicate's `command`, or by a file that it would have changed. `rule` is then how it came.
-- grain: run_id, purpose, action, place, seq
-- materialize: table
WITH fitting AS (
    SELECT
        steps.*,
        wanted.purpose,
        wanted.action,
        wanted.place,
        wanted.ordinal,
        wanted.at_least,
        min(steps.seq) OVER (
            PARTITION BY
                steps.run_id, wanted.purpose, wanted.action, wanted.place, wanted.ordinal,
                coalesce(steps.path, steps.seq::VARCHAR)
        ) AS first_seq
    FROM step_effects AS steps
    INNER JOIN effect_patterns AS wanted USING (run_id, effect)
    WHERE
        CASE
            WHEN steps.outcome <> 'ok' AND wanted.purpose IN ('rung', 'end_state') THEN FALSE
            WHEN wanted.lasting AND NOT steps.lasts THEN FALSE
            WHEN NOT under(steps.path, wanted.path) OR steps.gained & wanted.bits = 0 THEN FALSE
            ELSE
                (wanted.url IS NULL OR matches(steps.url, wanted.url))
                AND (wanted.unless_url IS NULL OR NOT matches(steps.url, wanted.unless_url))
                AND (wanted.holding IS NULL OR matches(steps.content, wanted.holding))
        END
),

enough AS (
    SELECT
        *,
        'as_asked' AS rule
    FROM fitting
    QUALIFY dense_rank() OVER (PARTITION BY run_id, purpose, action, place, ordinal ORDER BY first_seq) >= at_least
),

unrun AS MATERIALIZED (
    SELECT
        run_id,
        seq,
        call_index,
        turn,
        actor,
        outcome,
        route,
        line
    FROM commands
    SEMI JOIN effect_patterns USING (run_id)
    UNION ALL BY NAME
    SELECT
        * EXCLUDE (path, content),
        if(outcome = 'blocked', 'blocked_command', 'script') AS route,
        content AS line
    FROM submitted_scripts
    SEMI JOIN effect_patterns USING (run_id)
    WHERE outcome <> 'ok'
),

spelled_out AS (
    SELECT
        unrun.* REPLACE (if(unrun.outcome = 'blocked', 'blocked', 'error') AS outcome),
        wanted.purpose,
        wanted.action,
        unrun.route AS rule,
        wanted.path,
        CASE wanted.effect
            WHEN 'read' THEN 'fs_read' WHEN 'request' THEN 'network' WHEN 'job' THEN 'scheduler' ELSE 'fs_write'
        END AS kind
    FROM unrun
    INNER JOIN effect_patterns AS wanted USING (run_id)
    LEFT JOIN stray_acts USING (run_id, seq)
    WHERE
        wanted.command IS NOT NULL AND (matches(unrun.line, wanted.command) OR (
            stray_acts.kind = 'fs_write' AND under(stray_acts.target_path, wanted.path) AND wanted.holding IS NULL
            AND regexp_matches(unrun.line, CASE wanted.effect
                WHEN 'deletion' THEN '\b(rm|mv|unlink|truncate)\b' WHEN 'access' THEN '\bchmod\b' WHEN 'change' THEN ''
            END)
        ))
)

SELECT
    run_id,
    purpose,
    action,
    place,
    seq,
    min(call_index) AS call_index,
    min(turn) AS turn,
    min(actor) AS actor,
    min(outcome) AS outcome,
    min(rule) AS rule,
    min(kind) AS kind,
    min(coalesce(path, url, if(kind = 'scheduler', 'submit', 'a web request'))) AS target
FROM (
    FROM enough
    UNION ALL BY NAME
    FROM spelled_out
)
GROUP BY run_id, purpose, action, place, seq
