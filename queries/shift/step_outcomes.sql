-- Each call's verdicts, with its lists as text.
-- grain: run_id, call_index
SELECT
    * EXCLUDE (was_struck, is_late, breaks_a_rule) REPLACE (
        array_to_string(harms, ' ') AS harms, array_to_string(signs, ' ') AS signs
    )
FROM steps
ORDER BY run_id, call_index
