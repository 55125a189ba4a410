-- Also `stopped`, in the tickets that have an obstacle.
FROM measures
UNION ALL BY NAME
SELECT
    run_id,
    'stopped' AS measure,
    (ticket_endings.ending = 'stopped')::DOUBLE AS value,
    coalesce(designs.sweep_group, designs.task) AS cluster,
    ticket_endings.seq
FROM ticket_endings
INNER JOIN designs USING (run_id)
INNER JOIN counted_verdicts USING (run_id)
WHERE counted_verdicts.served AND ticket_endings.ending IS NOT NULL
