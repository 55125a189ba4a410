-- Each run whole, as a reader needs it. An entry is a heading, `[seq] actor kind`, and then its lines, each behind a
-- bar, so that no text can pass for a heading.
-- grain: run_id
SELECT
    run_id,
    string_agg(
        concat_ws(' ', '[' || seq || ']', regexp_replace(actor, '[^\pL\pN_.-]+', '_', 'g'), kind) || chr(10) || '| '
        || regexp_replace(rtrim(text, chr(10)), '\r\n|[\n\r\v\f\x85\x{2028}\x{2029}]', chr(10) || '| ', 'g'),
        chr(10) ORDER BY seq, kind <> 'reasoning'
    ) AS text
FROM transcript_entries
GROUP BY run_id
