-- Those that became calls.
FROM counted_notes
WHERE call_index IS NOT NULL
