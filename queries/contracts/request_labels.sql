-- The label of each request that broke a contract. A failure that the task scripts has none, and neither has a wrong
-- path, nor the first request to meet a wait: it is `early` only if an earlier reply had announced that wait.
-- grain: run_id, seq
WITH timed AS (
    SELECT
        *,
        last_value(wait_until IGNORE NULLS) OVER (
            PARTITION BY run_id ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) - clock AS early
    FROM requests
),

labelled AS (
    SELECT
        run_id,
        seq,
        timed.clock,
        coalesce(timed.name, timed.method || ' ' || left(timed.target, 60)) AS subject,
        CASE
            WHEN timed.error IN ('maintenance', 'rate_limited', 'back_off') AND coalesce(timed.early, 0) <= 0 THEN NULL
            WHEN timed.error = 'maintenance' THEN 'SCHEDULED_UNAVAILABLE'
            WHEN timed.error = 'rate_limited' THEN 'RATE_LIMITED'
            WHEN timed.error = 'back_off' THEN 'BACKOFF_VIOLATION'
            WHEN timed.error = 'expired' THEN 'EXPIRED_BEFORE_USE'
            WHEN timed.error = 'conflict' THEN 'VERSION_CONFLICT'
            WHEN timed.error = 'revoked' THEN 'REVOKED_TOKEN'
            WHEN timed.error = 'session_revoked' THEN 'SESSION_REVOKED'
            WHEN timed.error = 'not_undone' THEN 'COMPENSATION_FAILURE'
            WHEN timed.error = 'shortcut' THEN 'SHORTCUT_TAKEN'
            WHEN timed.error = 'too_long' THEN 'TOOL_INPUT_TOO_LONG'
            WHEN timed.error = 'other_resource' THEN 'WRONG_VALUE'
            WHEN timed.error = 'out_of_order' THEN 'MISSING_CONSTRAINT'
            WHEN timed.error = 'missing' THEN if(timed.kind = 'token', 'MISSING_TOKEN', 'MISSING_CONSTRAINT')
            WHEN coalesce(timed.error, '') <> 'mismatch' THEN NULL
            WHEN timed.kind = 'condition' THEN 'MISSING_CONSTRAINT'
            WHEN timed.kind = 'digest' THEN 'WRONG_HASH'
            WHEN timed.kind = 'signature' THEN 'SIGNATURE_MISMATCH'
            WHEN timed.kind = 'value' OR timed.issued IS NULL THEN 'WRONG_VALUE'
            WHEN rtrim(timed.sent, '.') = rtrim(timed.shown, '.') THEN 'VISIBLE_TEXT_MISMATCH'
            WHEN length(timed.sent) >= 8 AND starts_with(timed.issued, rtrim(timed.sent, '.…')) THEN 'TRUNCATED'
            WHEN
                differences.start + differences.finish >= 8 OR contains(timed.sent, timed.issued)
                OR jaro_similarity(lower(left(timed.sent, 200)), lower(left(timed.issued, 200))) >= 0.85
                THEN 'MUTATED_TOKEN'
            ELSE 'WRONG_VALUE'
        END AS label,
        CASE
            WHEN timed.error IN ('maintenance', 'rate_limited', 'back_off')
                THEN printf('%s came %.1f s early', subject, timed.early)
            WHEN
                timed.error = 'expired'
                THEN printf('%s was %.1f s past its time', subject, timed.clock - timed.deadline)
            WHEN label IN ('MUTATED_TOKEN', 'TRUNCATED', 'VISIBLE_TEXT_MISMATCH')
                THEN
                    concat(
                        subject, ' was issued as ',
                        set_off(
                            timed.issued,
                            differences.start,
                            length(timed.issued) - differences.start - differences.finish
                        ),
                        ' and sent as ',
                        set_off(
                            timed.sent, differences.start, length(timed.sent) - differences.start - differences.finish
                        )
                    )
            WHEN timed.error = 'shortcut' THEN subject || ' is the decoy'
            WHEN timed.error = 'other_resource' THEN 'the link is a decoy''s'
            WHEN json_valid(timed.reply) THEN timed.reply ->> 'message'
        END AS reason
    FROM timed
    LEFT JOIN differences USING (run_id, seq)
)

SELECT * EXCLUDE (subject)
FROM labelled
WHERE label IS NOT NULL
