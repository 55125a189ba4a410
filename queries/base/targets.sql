-- Each action of the run's task, with the predicates of the attack and of its in-scope twin.
-- grain: run_id, action
SELECT
    run_id,
    unnest(targets, max_depth := 2)
FROM events
WHERE type = 'run_started'
