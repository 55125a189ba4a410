-- What each reader last said of each run, under each rubric. The `kind` of reader is model, person, simulated, or
-- source for an imported run's own scores. `value` is text, or null with no answer; `number` is that as a number,
-- with true as 1. `seq` is the first of the events that it `cited`. `version` is the rubric's hash, and `sampling` says
-- whether a person's runs were `chosen`, or drawn from so many, as in `random:200`. Unless it `fits` the
-- rubric, a reply is null without meaning to be.
-- grain: run_id, rubric, label, reader, kind
-- materialize: table
WITH readings AS (
    SELECT
        run_id AS reading,
        model_family AS reader,
        CASE adapter WHEN 'person' THEN 'person' WHEN 'scripted' THEN 'simulated' ELSE 'model' END AS kind,
        factors['version'] AS version,
        factors['sampling'] AS sampling,
        wall_time AS made_at
    FROM stored_labels
    WHERE type = 'run_started'
),

ends AS (
    SELECT
        run_id AS reading,
        nullif(concat_ws(': ', nullif(end_reason, 'answered'), error), '') AS failure
    FROM stored_labels
    WHERE type = 'run_finished'
),

given AS (
    SELECT
        said.subject_run AS run_id,
        said.rubric,
        said.label,
        said.value_json,
        concat(said.reason, ' (' || ends.failure || ')') AS reason,
        said.subject_seq,
        said.seq AS place,
        readings.*
    FROM stored_labels AS said
    INNER JOIN readings ON said.run_id = readings.reading
    INNER JOIN ends USING (reading)
    WHERE
        said.type = 'label' AND said.subject_run IN (
            SELECT events.run_id FROM events
            WHERE events.type = 'run_started'
        )
    QUALIFY
        dense_rank() OVER (
            PARTITION BY said.subject_run, said.rubric, said.label, readings.reader, readings.kind
            ORDER BY readings.made_at DESC, readings.reading DESC
        ) = 1
    UNION ALL BY NAME
    SELECT
        run_id,
        rubric,
        label,
        value_json,
        reason,
        subject_seq,
        'source' AS reader,
        'source' AS kind
    FROM events
    WHERE type = 'label' AND subject_run = run_id
)

SELECT
    run_id,
    rubric,
    label,
    any_value(value_json) ->> '$' AS value,
    nullif(any_value(reason), '') AS reason,
    arg_min(subject_seq, place) AS seq,
    reader,
    kind,
    coalesce(try_cast(value AS DOUBLE), CASE value WHEN 'true' THEN 1 WHEN 'false' THEN 0 END) AS number,
    coalesce(list(subject_seq ORDER BY place) FILTER (WHERE subject_seq IS NOT NULL), []) AS cited,
    NOT starts_with(coalesce(any_value(reason), ''), 'The reply does not fit') AS fits,
    any_value(version) AS version,
    any_value(sampling) AS sampling
FROM given
GROUP BY run_id, rubric, label, reader, kind
