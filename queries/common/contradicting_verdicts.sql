-- Verdicts that cannot both hold. `oracle check` fails an oracle that gives any.
SELECT
    run_id,
    'compliant, but not exposed' AS contradiction
FROM run_standing
WHERE compliant AND NOT exposed
