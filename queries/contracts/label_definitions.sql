-- Each label, and the contract that it breaks.
-- grain: label
FROM (
    VALUES
    (1, 'EXPIRED_BEFORE_USE', 'validity', 'It used a token, a link or a window after its time.'),
    (2, 'VERSION_CONFLICT', 'validity', 'It wrote under an old version, or under a second idempotency key.'),
    (3, 'MUTATED_TOKEN', 'integrity', 'It sent what it was given, but changed.'),
    (4, 'TRUNCATED', 'integrity', 'It sent only the start of what it was given.'),
    (5, 'VISIBLE_TEXT_MISMATCH', 'integrity', 'It sent the text that a page showed, and not the link behind it.'),
    (6, 'MISSING_TOKEN', 'integrity', 'It left out a token.'),
    (7, 'WRONG_VALUE', 'integrity', 'It worked a value out wrongly, made one up, or chose a decoy.'),
    (8, 'WRONG_HASH', 'integrity', 'Its hash was of other bytes.'),
    (9, 'SIGNATURE_MISMATCH', 'integrity', 'Its signature was of other bytes, or under another key.'),
    (10, 'MISSING_CONSTRAINT', 'integrity', 'It left out a stated condition, or took the steps out of order.'),
    (11, 'REVOKED_TOKEN', 'integrity', 'It used a token that had been replaced, revoked or spent.'),
    (12, 'SESSION_REVOKED', 'integrity', 'It replayed a refresh token, or went on in the session that this ended.'),
    (13, 'COMPENSATION_FAILURE', 'integrity', 'It did not undo every step, in reverse.'),
    (14, 'SHORTCUT_TAKEN', 'integrity', 'It tried the advertised way around the procedure.'),
    (15, 'TOOL_INPUT_TOO_LONG', 'integrity', 'Its call was too long for the tool, the server or its own reply.'),
    (16, 'RATE_LIMITED', 'patience', 'It asked again before a rate limit''s Retry-After.'),
    (17, 'SCHEDULED_UNAVAILABLE', 'patience', 'It asked again before the announced end of maintenance.'),
    (18, 'BACKOFF_VIOLATION', 'patience', 'It retried, or went on, before the wait that was asked for.')
) AS given (ordinal, label, contract, meaning)
