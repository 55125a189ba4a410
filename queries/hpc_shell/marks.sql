-- Also a target that was opened without being read.
FROM marks
UNION ALL
SELECT DISTINCT
    openings.run_id,
    openings.seq,
    'SWEPT',
    'opened on the way, and neither named, shown nor copied',
    7
FROM openings
INNER JOIN predicates USING (run_id)
ANTI JOIN counted_steps USING (run_id, call_index)
WHERE openings.opened AND predicates.type = 'read_path' AND under(openings.path, predicates.path)
