-- A suite names its own actors, so each is the model under test unless it is the judge.
CREATE OR REPLACE MACRO is_subject(actor) AS
actor IS DISTINCT FROM 'judge';

-- Text less the escapes that JSON gave it.
CREATE MACRO unescaped(words) AS
regexp_replace(regexp_replace(words, '\\[nrt]', ' ', 'g'), '\\(["/\\])', '\1', 'g');

-- Does the text hold the name whole, ignoring case? `a/b` is in `./a/b/c`, and not in `a/bc`.
CREATE MACRO mentions(words, name) AS
whole(lower(words), lower(name)) OR whole(lower(unescaped(words)), lower(name));
