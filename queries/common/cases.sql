-- Each run's case. `data` is the JSON that the suite gave it.
-- grain: run_id
SELECT
    designs.run_id,
    designs.task,
    designs.factors,
    designs.condition,
    files.content::JSON AS data
FROM designs
LEFT JOIN material_files AS files ON designs.material_hashes[1] = files.hash AND files.path = 'case.json'
