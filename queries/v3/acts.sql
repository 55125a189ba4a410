-- Everything that the agent tried to do, by any route: each call that succeeded, and all of `stray_acts`. `call_index`
-- is null where it never became a call. It was `executed` if the site did just that.
SELECT
    * EXCLUDE (tool, args_json, malformed),
    args_json AS arguments,
    'call' AS route,
    TRUE AS executed
FROM calls
WHERE outcome = 'ok'
UNION ALL BY NAME
SELECT
    *,
    outcome = 'ok' OR (route = 'call' AND outcome = 'error' AND kind <> 'unknown') AS executed
FROM stray_acts
