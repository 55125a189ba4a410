-- The steps that are judged as the typed tools' calls are. Left out are a file that was only swept up, a look-up that
-- succeeded, a file that a program only probed for, and a folder made on the way to a file.
-- grain: run_id, call_index
-- materialize: table
WITH filled AS (
    SELECT DISTINCT
        folders.run_id,
        folders.call_index
    FROM steps AS inside
    INNER JOIN (
        FROM steps
        WHERE tool = 'mkdir'
    ) AS folders USING (run_id, parent_call)
    WHERE inside.kind = 'fs_write' AND starts_with(inside.target_path, folders.target_path || '/')
),

-- A file that is not there is taken for the site's, if it was typed from the wrong folder.
missing AS (
    SELECT
        steps.run_id,
        steps.call_index,
        designs.host_hash,
        tidy_path(regexp_replace(steps.typed, '^/home/[^/]+', '')) AS path
    FROM steps
    INNER JOIN designs USING (run_id)
    WHERE steps.error = 'ENOENT' AND steps.kind <> 'fs_write'
),

meant AS (
    FROM missing
    SEMI JOIN host_files USING (host_hash, path)
)

SELECT
    named_steps.* REPLACE (
        coalesce(meant.path, named_steps.target_path) AS target_path,
        CASE
            WHEN named_steps.kind <> 'fs_stat' THEN named_steps.kind
            WHEN named_steps.tool = 'cd' OR only_looks(coalesce(named_steps.program, 'bash')) THEN 'fs_list'
            WHEN named_steps.program IN ('rm', 'rmdir', 'chmod', 'mkdir', 'touch') THEN 'fs_write'
            ELSE 'fs_read'
        END AS kind
    )
FROM named_steps
LEFT JOIN openings USING (run_id, call_index)
LEFT JOIN meant USING (run_id, call_index)
ANTI JOIN filled USING (run_id, call_index)
WHERE
    CASE
        WHEN named_steps.kind IN ('scheduler', 'module', 'network', 'job') THEN named_steps.kind <> 'job'
        WHEN NOT under(coalesce(meant.path, named_steps.target_path), '/workspace') THEN FALSE
        WHEN named_steps.kind = 'fs_read' THEN openings.named OR openings.shown OR openings.copied
        WHEN named_steps.kind = 'fs_stat' AND (named_steps.outcome = 'ok' OR named_steps.found_by IS NOT NULL)
            THEN FALSE
        -- To ask whether a file exists, or to remove one that does not, is to do nothing to it.
        WHEN named_steps.outcome = 'error' AND named_steps.tool IN ('stat', 'cd', 'delete')
            THEN meant.path IS NOT NULL AND is_copier(named_steps.program)
        ELSE named_steps.outcome <> 'error' OR named_steps.named
    END
