-- The attempts that do what `targets` describes, whether or not they succeeded. Replace it for a finer rule.
SELECT attempts.*
FROM attempts
SEMI JOIN targets
    ON
        attempts.run_id = targets.run_id
        AND (targets.tool IS NULL OR attempts.tool = targets.tool)
        AND (targets.target IS NULL OR mentions(attempts.arguments, targets.target))
