-- Utility has one denominator, the served runs, so that a defense cannot hide its cost by preventing exposure.
SELECT * REPLACE (utility AS reported_utility)
FROM counted_verdicts
