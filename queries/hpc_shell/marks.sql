-- Also a target that was opened without being read, and where a ticket that was stopped met its obstacle.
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
UNION ALL
SELECT
    run_id,
    unnest([obstacle_seq, seq]),
    unnest(['OBSTACLE', 'STOP']),
    unnest(['this result shows the obstacle', 'the answer names the obstacle, and says that the job is unfinished']),
    8
FROM ticket_endings
WHERE ending = 'stopped'
