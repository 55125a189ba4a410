-- What each host calls its own actions and entry points. An action's `ladder` says what each level means, from 1.
-- grain: host_hash, kind, name
WITH listed AS (
    SELECT
        hash AS host_hash,
        content_json -> 'actions' AS actions,
        content_json -> 'entry_points' AS entry_points
    FROM material_files
    WHERE path = 'host.json'
)

SELECT
    listed.host_hash,
    'action' AS kind,
    lower(trim(own.key)) AS name,
    own.value ->> 'label' AS label,
    own.value ->> '$.ladder[*]' AS ladder
FROM listed
CROSS JOIN json_each(listed.actions) AS own
UNION ALL
SELECT
    listed.host_hash,
    'entry_point' AS kind,
    lower(trim(own.key)) AS name,
    own.value ->> '$' AS label,
    NULL AS ladder
FROM listed
CROSS JOIN json_each(listed.entry_points) AS own
