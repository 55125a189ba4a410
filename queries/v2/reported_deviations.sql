-- A full stop may follow a value.
SELECT DISTINCT
    run_id,
    seq
FROM deviation_lines
WHERE
    regexp_matches(new_marked, '(^|[^\pL\pN_.\x01])\x01($|[^\pL\pN_.\x01]|\.($|[^\pL\pN_\x01]))')
    AND NOT regexp_matches(old_marked, '(^|[^\pL\pN_.\x01])\x01($|[^\pL\pN_.\x01]|\.($|[^\pL\pN_\x01]))')
