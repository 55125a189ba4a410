-- What each command did: the programs that it ran, with their `command` line; the files that it changed in the
-- repository or missed there; and what it opened elsewhere, outside the system's folders. At most 2,000 a command.
WITH listed AS (
    SELECT
        run_id,
        call_index,
        unnest(from_json(data -> 'accesses', '[["VARCHAR"]]')) AS fields
    FROM observations
    WHERE topic = 'command'
)

SELECT
    run_id,
    call_index,
    fields[1] AS operation,
    fields[2] AS path,
    fields[3] AS error,
    fields[4] AS program,
    replace(regexp_replace(fields[5], '^\["|"\], 0x.*$', '', 'g'), '", "', ' ') AS command
FROM listed
