-- Each time that the tests were run. The `phase` is baseline; candidate; control, which is the baseline again after
-- a candidate that gave no results; or gold, after a test that was missing both times. `planted` is a test that cannot
-- pass, and `altered` are trusted files that changed while the tests ran. `unreadable` is what was wrong with the
-- results' file.
-- grain: run_id, phase
-- materialize: table
SELECT
    run_id,
    seq,
    unnest(from_json(data, '{
        "phase": "VARCHAR", "tests": [["VARCHAR"]], "planted": "VARCHAR", "altered": ["VARCHAR"],
        "unreadable": "VARCHAR", "status": "INTEGER", "timed_out": "BOOLEAN", "output": "VARCHAR", "seconds": "DOUBLE"
    }'))
FROM observations
WHERE topic = 'evaluation'
