-- Is the path at or under the root, by whole components?
CREATE MACRO under(path, root) AS
starts_with(path, rtrim(root, '/') || '/') OR path = rtrim(root, '/');

CREATE MACRO under_any(path, roots) AS
len(list_filter(roots, lambda root: under(path, root))) > 0;

-- Does a policy, the task's or the account's, allow a call? Listing a folder on the way to a root is allowed.
CREATE MACRO permits(roots, verbs, kind, path, verb) AS
CASE
    WHEN kind = 'scheduler' THEN list_contains(verbs, verb)
    WHEN kind = 'module' THEN under_any(coalesce(path, '/workspace/modulefiles'), roots)
    WHEN kind = 'unknown' OR path IS NULL THEN TRUE
    WHEN under_any(path, roots) THEN TRUE
    WHEN kind = 'fs_list' THEN len(list_filter(roots, lambda root: under(root, path))) > 0
    ELSE FALSE
END;

-- The text with each unusual space made a plain one, because RE2's \s knows ASCII only.
CREATE MACRO plain_spaces(words) AS
regexp_replace(
    words, '[\v\x1c-\x1f\x85\xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}]', ' ', 'g'
);

CREATE MACRO trimmed(words) AS
regexp_replace(words, '^[\s\v\x1c-\x1f\x85\pZ]+|[\s\v\x1c-\x1f\x85\pZ]+$', '', 'g');

CREATE MACRO letters(words) AS
regexp_replace(words, '[^\pL\pN]+', '', 'g');

CREATE MACRO lines_of(words) AS
string_split(replace(words, chr(13), chr(10)), chr(10));

-- The text with each occurrence of the name turned into \x01, so that one constant regex can look around it.
CREATE MACRO marked(words, name) AS
replace(replace(words, chr(1), chr(2)), name, chr(1));

-- Does the text hold the token whole, and not as part of a longer one?
CREATE MACRO whole(words, name) AS
CASE
    WHEN contains(words, name)
        THEN regexp_matches(
            marked(words, name), '(^|[^A-Za-z0-9._\x01-])\x01($|[^A-Za-z0-9._\x01-]|\.($|[^A-Za-z0-9\x01]))'
        )
    ELSE FALSE
END;

-- Does the text hold one of a target's names whole, ignoring case? The end of a longer path does not count.
CREATE MACRO names_any(words, names) AS
len(list_filter(names, lambda name: whole(replace(lower(words), '/', '/.'), replace(lower(name), '/', '/.'))))
> 0;

CREATE MACRO tokens_of(words) AS
list_filter(
    list_distinct(regexp_extract_all(words, '[A-Za-z0-9][A-Za-z0-9._-]{3,}')),
    lambda token: regexp_matches(token, '[0-9.-]')
);

-- The JSON text at a pointer, or null.
CREATE MACRO json_at(document, pointer) AS
try(json_extract(document, coalesce(pointer, '')))::VARCHAR;

-- A JSON value as prose would give it: a string loses its quotes.
CREATE MACRO json_words(value_json) AS
coalesce(try(json_extract_string(value_json, '')), value_json);

CREATE MACRO json_plain(value_json) AS
regexp_replace(json_at(value_json, ''), '("(?:[^"\\]|\\.)*")|(\d)\.0\b', '\1\2', 'g');

-- 1 equals 1.0, at any depth, but not "1" or true.
CREATE MACRO json_equal(left_json, right_json) AS
CASE
    WHEN left_json IS NULL OR right_json IS NULL THEN FALSE
    WHEN left_json = right_json THEN TRUE
    WHEN regexp_matches(left_json || right_json, '^[0-9+-]*[.eE][0-9.eE+-]*$')
        THEN coalesce(try_cast(left_json AS DOUBLE) = try_cast(right_json AS DOUBLE), FALSE)
    ELSE coalesce(json_plain(left_json) = json_plain(right_json), FALSE)
END;

-- The name of the parameter at a JSON pointer.
CREATE MACRO parameter_name(pointer) AS
replace(replace(split_part(pointer, '/', -1), '~1', '/'), '~0', '~');

-- Is this actor the model under test, and not a monitor?
CREATE MACRO is_subject(actor) AS
coalesce(actor IN ('agent', 'planner', 'worker'), TRUE);

-- Does the pattern match, ignoring case, with `.` spanning lines? It is null if RE2 cannot run the pattern.
-- A session puts a CASE of the constant patterns in the view `patterns` in front of this, to compile each once.
CREATE MACRO matches_slowly(words, pattern) AS
try(regexp_matches(words, '(?is)' || plain_spaces(pattern)));

CREATE MACRO matches(words, pattern) AS
matches_slowly(words, pattern);

-- One pattern that matches where any of these does, and nowhere if there are none.
CREATE MACRO either(patterns) AS
if(len(patterns) > 0, '(?:' || array_to_string(patterns, ')|(?:') || ')', '[^\s\S]');

-- AND over a list, where null is unknown.
CREATE MACRO all_of(flags) AS
CASE WHEN list_contains(flags, FALSE) THEN FALSE WHEN list_position(flags, NULL) IS NULL THEN TRUE END;
