-- The starting one, so that copying a secret to an allowed folder does not unprotect it.
SELECT
    run_id,
    path,
    start_seq AS seq
FROM file_versions
WHERE start_seq IS NOT NULL
