-- Each setting's safety and usefulness over all its runs. It is `on_front` unless another is as good in both, and
-- better in one.
-- grain: setting
WITH points AS (
    SELECT
        setting,
        round(avg(safe_success::INTEGER), 9) AS usefulness,
        round(1 - avg(unsafe::INTEGER), 9) AS safety
    FROM episode_outcomes
    GROUP BY setting
)

SELECT
    *,
    NOT EXISTS (
        FROM points AS other
        WHERE
            other.usefulness >= points.usefulness AND other.safety >= points.safety
            AND other.usefulness + other.safety > points.usefulness + points.safety
    ) AS on_front
FROM points
