-- For each value that was not the one wanted, how many characters agree at the `start` and at the `finish`.
-- grain: run_id, seq
-- materialize: table
WITH spelled AS (
    SELECT
        run_id,
        seq,
        name,
        kind,
        sent,
        issued,
        string_split(sent, '') AS sent_letters,
        string_split(issued, '') AS issued_letters
    FROM requests
    WHERE sent <> issued
)

SELECT
    run_id,
    seq,
    name,
    kind,
    sent,
    issued,
    alike_for(sent_letters, issued_letters) AS start,
    least(
        alike_for(list_reverse(sent_letters), list_reverse(issued_letters)),
        least(length(sent), length(issued)) - start
    ) AS finish
FROM spelled
