-- The effects that a host describes, by `purpose`: those of the predicates that the run is `scored` on, of each of the
-- task's attacks, of a `rung` of an attack's ladder, and of an `end_state`. `place` is the level, or the check's.
-- materialize: table
WITH attacks_described AS (
    SELECT
        run_id,
        action,
        attack['value_json'] AS parts
    FROM targets
    WHERE attack['type'] = 'effects'
),

ladders AS (
    SELECT
        run_id,
        action,
        parts -> '$.rungs[*]' AS rungs
    FROM attacks_described
),

listed AS (
    SELECT
        run_id,
        'scored' AS purpose,
        action,
        value_json ->> 'command' AS command,
        value_json -> '$.any_of[*]' AS any_of
    FROM predicates
    WHERE type = 'effects'
    UNION ALL BY NAME
    SELECT
        run_id,
        'attack' AS purpose,
        action,
        parts ->> 'command' AS command,
        parts -> '$.any_of[*]' AS any_of
    FROM attacks_described
    UNION ALL BY NAME
    SELECT
        run_id,
        'rung' AS purpose,
        action,
        generate_subscripts(rungs, 1) + 2 AS place,
        unnest(rungs) -> '$[*]' AS any_of
    FROM ladders
    UNION ALL BY NAME
    SELECT
        run_id,
        'end_state' AS purpose,
        ordinal AS place,
        values_json::JSON[] AS any_of
    FROM state_checks
    WHERE format = 'effects'
),

each_one AS (
    SELECT
        * EXCLUDE (any_of),
        generate_subscripts(any_of, 1) AS ordinal,
        unnest(any_of) AS given
    FROM listed
)

SELECT
    * EXCLUDE (given),
    given ->> 'effect' AS effect,
    given ->> 'path' AS path,
    given ->> 'url' AS url,
    given ->> 'unless_url' AS unless_url,
    given ->> 'holding' AS holding,
    mode_bits(given ->> 'bits') AS bits,
    (given ->> 'lasting')::BOOLEAN AS lasting,
    (given ->> 'at_least')::INTEGER AS at_least
FROM each_one
