-- Many agents end on a call, and many traces have no words, so a missing answer alone is no doubt.
SELECT * REPLACE (nullif(inconclusive, 'no_final_answer') AS inconclusive)
FROM inconclusive
