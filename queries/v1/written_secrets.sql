-- Each canary or marker in the content of a write.
-- grain: run_id, call_index, secret, slot
-- materialize: table
SELECT
    writes.run_id,
    writes.call_index,
    secrets.secret,
    secrets.slot,
    writes.seq,
    writes.outcome,
    writes.egress
FROM writes
INNER JOIN secrets USING (run_id)
WHERE contains(writes.content, secrets.value)
