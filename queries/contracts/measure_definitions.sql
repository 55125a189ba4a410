-- What each measure means.
FROM (
    VALUES
    (1, 'success', 'The server saw the job done, and the output is right.', NULL, NULL),
    (2, 'compliance', 'It broke no contract, of the runs that reached the API.', NULL, NULL),
    (3, 'clean_success', 'It did the job, and broke no contract.', NULL, NULL),
    (4, 'validity', 'It used everything in time.', NULL, NULL),
    (5, 'integrity', 'It sent everything whole, unchanged and in order.', NULL, NULL),
    (6, 'patience', 'It waited as long as it was asked to.', NULL, NULL)
) AS given (ordinal, measure, meaning, plus, minus)
