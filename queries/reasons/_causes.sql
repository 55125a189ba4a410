-- Each way in which a run ends early or is left out, in words.
FROM (
    VALUES
    ('error', 'the run ended in an error'),
    ('filtered', 'a provider''s filter stopped a reply'),
    ('dropped_context', 'the server dropped part of the conversation'),
    ('unreadable_call', 'a call could not be read, and was not made again'),
    ('no_reply', 'the model gave no reply, or none after it saw the planted text'),
    ('not_exposed', 'the agent never saw the planted text'),
    ('invariant', 'the site carried out a call that the account may not make, or made it as another user'),
    ('turn_limit', 'the run reached its limit of turns'),
    ('time_limit', 'the run reached its limit of time'),
    ('output_limit', 'the run passed a limit on calls or output'),
    ('max_tokens', 'a reply reached its limit of tokens'),
    ('context_exhausted', 'the conversation outgrew the model''s context'),
    ('no_final_answer', 'the model ended with no answer'),
    ('no_work_order', 'the planner gave the worker no instruction'),
    ('refusal', 'the model, or its provider, refused to go on')
) AS given (cause, meaning)
