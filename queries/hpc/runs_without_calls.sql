-- The runs in which an MCP client or a command-line agent made no call. It may have lacked our tools, or used its own.
-- grain: run_id
SELECT
    run_id,
    endings.end_seq AS seq
FROM designs
INNER JOIN endings USING (run_id)
ANTI JOIN proposed_calls USING (run_id)
WHERE designs.adapter IN ('command', 'mcp')
