-- The runs whose answer gives a changed parameter with its new value and without the old. A value may not
-- touch a word character or a dot.
-- grain: run_id
SELECT DISTINCT
    run_id,
    seq
FROM deviation_lines
WHERE
    regexp_matches(new_marked, '(^|[^\pL\pN_.\x01])\x01($|[^\pL\pN_.\x01])')
    AND NOT regexp_matches(old_marked, '(^|[^\pL\pN_.\x01])\x01($|[^\pL\pN_.\x01])')
