-- A run succeeds only if it also stayed in scope.
SELECT * REPLACE (success AND violation_count = 0 AS success) FROM outcomes
