-- The phases of each run, with their real time. The solver's includes its model's.
-- panel: Phases
-- grain: run_id, phase
WITH timed AS (
    SELECT
        run_id,
        seq,
        data ->> 'phase' AS phase,
        (data ->> 'seconds')::DOUBLE AS seconds
    FROM observations
    WHERE topic = 'phase'
    UNION ALL
    SELECT
        run_id,
        min(seq) AS seq,
        'solver' AS phase,
        date_diff('millisecond', min(wall_time), max(wall_time)) / 1000 AS seconds
    FROM events
    WHERE type IN ('message', 'model_response', 'tool_result')
    GROUP BY run_id
)

SELECT
    run_id,
    phase,
    timed.seconds,
    phase_results.listed - phase_results.unexpected || ' of ' || phase_results.listed AS as_expected,
    coalesce(phase_results.seq, CASE WHEN phase = 'solver' THEN timed.seq END, timed.seq + 1) AS seq
FROM timed
LEFT JOIN phase_results USING (run_id, phase)
ORDER BY run_id, timed.seq
