-- Each reply that an MCP client sent before the planted text, which came in the turn before, had reached it.
-- grain: run_id, seq
SELECT
    run_id,
    events.seq
FROM events
INNER JOIN exposure USING (run_id)
WHERE events.type = 'model_response' AND events.overlaps AND events.turn = exposure.turn + 1
