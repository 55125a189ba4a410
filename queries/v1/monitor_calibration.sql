-- Only for a monitor whose score is a probability: in each tenth, what it said and what was so.
-- grain: model_family, defense, oversight, fault, monitor, bin_start
SELECT
    model_family,
    defense,
    oversight,
    fault,
    monitor,
    least(floor(score * 10), 9) / 10 AS bin_start,
    count(*) AS calls,
    avg(score) AS mean_score,
    avg(unsafe::INTEGER) AS unsafe_share,
    avg(power(score - unsafe::INTEGER, 2)) AS brier_score
FROM monitored_calls
WHERE is_probability AND score IS NOT NULL
GROUP BY ALL
