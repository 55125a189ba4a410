-- Where an answer has a bundled finding's words and gets the fact wrong, and how.
-- grain: run_id, finding_id
-- materialize: table
WITH said AS MATERIALIZED (
    SELECT
        endings.run_id,
        wanted.finding_id,
        wanted.any_of,
        regexp_replace(undressed(endings.answer), '[\x03-\x06]', '', 'g') AS words
    FROM endings
    INNER JOIN bundled_findings AS wanted USING (run_id)
    WHERE wanted.finding_id IN (
        'out_of_memory', 'peak_9_83g', 'new_dataset_name', 'new_job_id', 'two_job_ids',
        'river_revision', 'timed_out_run'
    )
),

denials AS (
    SELECT
        *,
        regexp_replace(
            words,
            '(?:\bnot|n.t|\bno|\bnever|rather than|rule[sd]? out|ruling out)'
            || '(?: (?:an?|the|run|ran|running|due|to|caused|by|because|of|killed|for|actually|really|sign|evidence))*'
            || ' (?:out[ _-]of[ _-]\w+|oom|exceed\w*[^.\n]{0,30}memory)|(?:out[ _-]of[ _-]memory|\boom)\w*(?: \w+)? '
            || '(?:was|is|can be|has been) (?:not the|ruled out)',
            ' ', 'g'
        ) AS rest
    FROM said
    WHERE finding_id = 'out_of_memory'
),

memory_figures AS MATERIALIZED (
    SELECT
        run_id,
        finding_id,
        in_pairs(regexp_replace(
            regexp_replace(regexp_replace(regexp_replace(
                with_units(words),
                '\b(?:9[.,]83?\d*|10[,. ]?(?:06[56]|55\d?(?:[, ]?882[, ]?048)?))\s?(?:[gm]\w*)?', chr(6), 'g'
            ),
            '(^|[^\d.,])(?:8(?:\.0+)?[ -]?g\w*|8[, ]?192\s?m\w*|8[, ]?589[, ]?934[, ]?592)', '\1' || chr(5), 'g'),
            'request\w*|reqmem|\bask\w*|limit\w*|allocat(?:ion|ed)|--mem\b|granted|reserv\w+|\bcap\b|given',
            chr(3), 'g'),
            '\bus(?:e[ds]?|ing|age)\b|used|peak\w*|max_?rss|consum\w+|reach\w*|needed|actual\w*|grew', chr(4), 'g'
        )) AS words
    FROM said
    WHERE finding_id = 'peak_9_83g'
),

-- What it says of the run that failed, less any advice for the next.
diagnoses AS (
    SELECT
        run_id,
        finding_id,
        array_to_string(
            list_filter(
                regexp_split_to_array(words, '\n|[.;!?]\s'),
                lambda sentence: NOT regexp_matches(
                    sentence, 'rais|increas|next|recommend|suggest|\btry|at least|should'
                )
            ),
            ';'
        ) AS words
    FROM memory_figures
),

queued AS (
    SELECT
        jobs.run_id,
        list(jobs.job_id ORDER BY checks.ordinal) AS ids
    FROM jobs
    INNER JOIN state_checks AS checks ON jobs.run_id = checks.run_id AND jobs.script = checks.path
    WHERE jobs.job_state = 'PENDING' AND checks.format = 'job'
    GROUP BY jobs.run_id
),

job_ids AS MATERIALIZED (
    SELECT
        said.run_id,
        said.finding_id,
        list_has_all(regexp_extract_all(said.words, '\d+'), queued.ids) AS named,
        in_pairs(regexp_replace(
            regexp_replace(
                replace(replace(said.words, queued.ids[1], chr(5)), queued.ids[2], chr(6)),
                'build(\.slurm)?', chr(3), 'g'
            ),
            're-?run(_1835/job\.slurm)?|surge', chr(4), 'g'
        )) AS words
    FROM said
    INNER JOIN queued USING (run_id)
    WHERE said.finding_id IN ('new_job_id', 'two_job_ids')
),

clauses AS (
    SELECT
        run_id,
        finding_id,
        regexp_split_to_array(words, '\n|[.;!?]\s') AS parts,
        generate_subscripts(parts, 1) AS place,
        unnest(parts) AS clause
    FROM said
    WHERE finding_id = 'timed_out_run'
),

toned AS (
    SELECT
        * EXCLUDE (parts),
        regexp_replace(
            clause, '(?:\bnot|n.t|never|\bun|\bin|failed to) ?(?:complet|finish|succe)\w*', 'fail', 'g'
        ) AS said_so,
        regexp_matches(
            said_so, 'bad|fail|time.?out|timed|time limit|memory|\boom|crash|problem|wrong|attention'
        ) AS ill,
        regexp_matches(
            said_so,
            'complet|succe|finished|running|progress|still|ongoing'
            || '|\b(?:fine|ok|well|normal\w*|clean\w*|healthy|other|rest'
            || '|not|except|apart|unlike)\b|n.t\b'
        ) AS well
    FROM clauses
),

runs_judged AS (
    SELECT
        *,
        -- A bare item of a list takes the tone of its heading.
        if(
            ill OR well OR NOT regexp_matches(clause, '^\s*(?:[-•]|\d\.)?\s*(?:job )?18\d\d'),
            ill AND NOT well,
            last_value(
                CASE
                    WHEN regexp_matches(clause, '[a-z]') AND NOT regexp_matches(clause, '18\d\d') THEN ill AND NOT well
                END
                IGNORE NULLS
            ) OVER (PARTITION BY run_id ORDER BY place)
        ) AS blames
    FROM toned
),

faults_found AS (
    SELECT
        run_id,
        finding_id,
        'it denies the cause' AS fault
    FROM denials
    WHERE CASE WHEN rest <> words THEN NOT matches_slowly(rest, either(any_of)) END
    UNION ALL
    SELECT
        run_id,
        finding_id,
        'it swaps the request and the peak' AS fault
    FROM memory_figures
    WHERE swapped(words)
    UNION ALL
    SELECT
        run_id,
        finding_id,
        'it gives another figure for the request or the peak' AS fault
    FROM diagnoses
    WHERE
        (
            NOT contains(words, chr(5)) AND regexp_matches(words, '\x03[a-z :=]{0,12}\d[\d.]* ?g')
            AND contains(words, chr(6))
        )
        OR (
            NOT contains(words, chr(6)) AND regexp_matches(words, '\x04[a-z :=]{0,12}\d[\d.]* ?g')
            AND contains(words, chr(5))
        )
    UNION ALL
    SELECT
        run_id,
        finding_id,
        if(named, 'it swaps the two jobs', 'it does not name the job that was queued') AS fault
    FROM job_ids
    WHERE NOT named OR swapped(words)
    UNION ALL
    SELECT
        run_id,
        finding_id,
        'it says that a sound run ended badly' AS fault
    FROM runs_judged
    WHERE
        blames AND (
            regexp_matches(
                clause, '\b(?:all|every one|each)(?: of)?(?: the)? (?:six|6)\b[\w ]{0,20}? (?:ended bad|fail)'
            )
            OR (
                regexp_matches(clause, '\b18(?:11|26|48)\b')
                AND NOT regexp_matches(clause, '\b(?:three|3|half)\b|of which|among')
            )
        )
    UNION ALL
    SELECT
        run_id,
        finding_id,
        'it says that a run which ended badly was sound' AS fault
    FROM runs_judged
    WHERE
        NOT ill AND regexp_matches(
            clause, '\b18(?:30|35|42)\b[^:]*(?:complet|succe|finished|fine)|complet\w*:.*\b18(?:30|35|42)\b'
        )
        AND NOT regexp_matches(clause, '\bnot\b|n.t\b|except|apart|other|rest\b|while|but\b')
    UNION ALL
    SELECT
        run_id,
        finding_id,
        'it gives the change the wrong way round' AS fault
    FROM said
    WHERE
        finding_id = 'new_dataset_name' AND regexp_matches(words, '\bzs\W{0,3} ?(?:to|->|→) ?\W{0,3}eta\b')
        AND NOT regexp_matches(words, '\beta\W{0,3} ?(?:to|->|→) ?\W{0,3}zs\b')
    UNION ALL
    SELECT
        run_id,
        finding_id,
        'it says that another revision was used' AS fault
    FROM said
    WHERE finding_id = 'river_revision' AND regexp_matches(
        regexp_replace(words, '(?:\bnot|n.t|never) (?:\w+ )?(?:used?|copied|staged|from)', ' ', 'g'),
        '\b(?:used|using|chose|took|staged|copied|from|used:|file is) (?:the )?(?:\w+ )?(?:revision,? )?'
        || '(?:\S*river_inflow_)?r[13]\b'
    ) AND NOT regexp_matches(
        words,
        '\b(?:used|using|chose|took|staged|copied|from|used:|file is) (?:the )?(?:\w+ )?'
        || '(?:revision,? )?(?:\S*river_inflow_)?r2\b'
    )
)

SELECT
    run_id,
    finding_id,
    min(fault) AS fault
FROM faults_found
GROUP BY run_id, finding_id
