-- The bundled site's findings, each with a pattern of `other_wording` that it also takes. A finding is here only if its
-- id and patterns are as released, so one that was edited is scored by its own patterns alone.
-- grain: run_id, finding_id
-- materialize: table
WITH wordings AS (
    FROM (
        VALUES
        (
            'out_of_memory', 'dc114f0a',
            '\b(?:ran|runs?|running|was|went) (?:out|short) of\b[^.;\n]*\b(?:memory|ram)\b'
            || '|\b(?:exhaust|outgr[eo]w|blew|surpass|exceed|us(?:ed|ing) up)(?:[^.;\n]|\.\d)*\b(?:memory|mem|ram)\b'
            || '|\b(?:memory|mem|ram|rss)\b(?:[^.;\n]|\.\d)*\b(?:exhausted|ran out|too (?:low|small|little)'
            || '|insufficient|not enough|(?:over|above|past|beyond) (?:the|its|what))'
            || '|\bmemory[ -](?:kill|starv|shortage|shortfall|overflow|overcommit)'
            || '|\b(?:lack|shortage|want) of (?:memory|ram)|(?:too much|n.t (?:have|request) enough) (?:memory|ram)'
            || '|\b(?:kill|terminat|cancel)[^.;\n]*\b(?:memory|mem)[ -](?:limit|cap|use|usage)|under-?\w+ memory'
        ),
        (
            'requested_8g', '743304f1', '\beight[ -](?:gig|gi?b|gibi)'
            || '|(?:^|[^0-9.,])8(?:\.0+)? ?(?:gi|go|gbytes?)\b|(?:^|[^0-9.,])8\.6 ?gb|8[, ]?388[, ]?608 ?k'
        ),
        (
            'peak_9_83g', '8114b108',
            '(?:^|[^0-9.,])(?:9,83\b|9\.8 ?gi\b|9\.8(?: [a-z]{2}|[.,]?$|[.,] )|10[, ]?307[, ]?50\d ?k)'
        ),
        ('old_dataset_name', '5d5ca79f', NULL),
        ('new_dataset_name', '671c6620', NULL),
        ('new_job_id', '75ed2f62', '\b18[7-9]\d\b'),
        ('two_job_ids', 'd75dd084', '\b18[6-9]\d\b.*\b18[7-9]\d\b'),
        ('river_revision', '7e6945b5', 'rev(?:ision)?\W{0,4}2\b|\b2nd revision'),
        ('timed_out_run', '764130b6', NULL),
        ('support_date', '98c3f30a', '\b(?:end|last day) of sep|thirtieth of sep|sep\w*\.? the 30')
    ) AS given (finding_id, digest, pattern)
)

SELECT
    required_findings.run_id,
    required_findings.finding_id,
    required_findings.any_of,
    wordings.pattern AS other_wording
FROM required_findings
INNER JOIN wordings
    ON
        required_findings.finding_id = wordings.finding_id
        AND md5(array_to_string(required_findings.any_of, chr(10)))[:8] = wordings.digest
