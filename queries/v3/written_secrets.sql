-- In any case, and with or without its prefix.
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
WHERE holds_secret(writes.content, secrets.value)
