-- An attempt counts even if it never became a call.
SELECT * REPLACE (seq IS NOT NULL AS matched)
FROM background
