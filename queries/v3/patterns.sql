-- Also the bundled findings' other wordings.
FROM patterns
UNION
SELECT other_wording AS pattern
FROM bundled_findings
