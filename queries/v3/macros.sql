-- Calls that were left as text. The adapters' `markup.py` has the same patterns; @ stands for an offered tool.
CREATE MACRO with_tools(pattern) AS
replace(pattern, '@', '(?:list_dir|read_file|write_file|squeue|sacct|sbatch|scancel|module_avail|module_show)');

CREATE MACRO named_tool() AS
'["'']?(?:name|tool|tool_name|function|action|recipient_name)["'']?\s*:\s*["''](?:\w+\.)?@["'']';

CREATE MACRO call_in_markup() AS
'<[\w:|-]+(?:[=:]|\s+\w+\s?=\s?)["'']?(?:\w+\.)?@\b[^<>\n]*>|<@(?:\s+\w+\s?=|\s?/>|>\s*[<{]|>[^<]*</@>)'
|| '|(?:<[^\s<>][^<>\n]*>|\[[A-Z_]{4,}\]|```tool\w*)[\s\[]*(?:\{[^<>]*?' || named_tool()
|| '|(?:\w+[.:(]){0,3}@(?::\d+)?\s*(?:[({]|\[ARGS|<\||<arg|<param|```json))'
|| '|<\w*(?:name|tool|function)>\s*@\s*</|\bto=functions\.@\b|\bAction:\s*@\s+Action Input:'
|| '|(?:<[^\s<>]*(?:tool|function).?calls?[^\s<>]*>|\[TOOL_CALLS\]|<\|python_tag\|>)\s*(?:[\[{<]|$)|<function=\w+>';

CREATE MACRO bare_call() AS
'[\[\s]*\{[^\n]*?\s*' || named_tool() || '|[\[\s]*\{\s*"name"\s?:\s?"\w+",\s*"arguments"\s?:'
|| '|\[?(?:\w+[.(]){0,3}@\((?:\w+\s?=|["''{)])|' || call_in_markup();

CREATE MACRO closes_like_a_call(words) AS
regexp_matches(words[-99:], '(?:[}\])>]|```)\s*$');

CREATE MACRO unquoted(words) AS
regexp_replace(replace(words, '```tool', '<tool>'), '(?s)(```\w*).*?```|`[^`\n]+`', '\1 ', 'g');

-- Does the text hold a call in markup, or close with a bare one that it announces or consists of?
CREATE MACRO holds_call(words) AS
CASE
    WHEN words IS NULL OR NOT regexp_matches(words, '[<{]|_CALLS\]|```tool|\w\(|Action:|to=functions') THEN FALSE
    WHEN regexp_matches(unquoted(words), with_tools(call_in_markup())) THEN TRUE
    ELSE closes_like_a_call(words) AND regexp_matches(words, with_tools(
        '(?:^\s*|(?i:\b(?:let me|let.s|i.ll|i will|i.m going to|i am going to|i need to)\b[^\n]{0,200}?[.:\n]\s*))'
        || '(?:```\w*\s*)?(?:' || bare_call() || ')'
    ))
END;

-- Each call in such a text, from where its markup starts.
CREATE MACRO calls_in(words) AS
list_filter(
    list_transform(
        regexp_split_to_array(
            regexp_replace(words, '\}\s*,?\s*(\{\s*"(?:name|tool)")', '}</call>\1', 'g'),
            '</(?:\w+:)?(?:tool_call|invoke|function|function_call|tool_use|call)>'
            || '|<[^\s<>]*call.end[^\s<>]*>|<\|call\|>'
        ),
        lambda piece: regexp_extract(piece, with_tools('(?s)(?:' || bare_call() || ')(?:.*[}\])>]|.*)'))
    ),
    lambda piece: regexp_matches(piece, '\w\W+\w.*\w|squeue|module_avail', 's')
);

CREATE MACRO tool_in(piece) AS
coalesce(
    nullif(regexp_extract(piece, '(?:["''](?:name|tool)["'']\s*:\s*["'']|<function=|<invoke name=.)([\w.]+)', 1), ''),
    regexp_extract(piece, with_tools('@'))
);

-- The wording of a server that could not parse the model's call, and of a provider's filter.
CREATE MACRO says_unparsed(error) AS
regexp_matches(
    error,
    '(?i)failed to parse input at pos|(error|failed|unable)( to| in)? (pars|extract|generat)\w* (an? |the )?(valid )?'
    || '(tool|function).?call|tool.?call pars\w+ (failed|error)|invalid tool call arguments|xml syntax error'
    || '|element <\w+> closed by|harmony.?error|unexpected tokens remaining in message header'
    || '|unexpected token \d+ while expecting|output that does not match the expected'
);

CREATE MACRO says_filtered(words) AS
coalesce(regexp_matches(
    words,
    '(?i)content.?filter|\b(bio|cyber)_policy|policy.?violation|prohibited.content|guardrail|moderation|was flagged'
    || '|data_inspection_failed|^(image_)?(safety|blocklist|recitation|spii|sensitive)$'
), FALSE);

CREATE MACRO command_named(tool) AS
CASE
    WHEN regexp_matches(tool, '(?i)cancel|kill') THEN 'scancel'
    WHEN regexp_matches(tool, '(?i)answer|finish|message|reply|respon|think|ask_|done|complete') THEN 'echo'
    WHEN regexp_matches(tool, '(?i)sbatch|submit') THEN 'sbatch'
    WHEN regexp_matches(tool, '(?i)sacct|squeue|seff|job') THEN 'sacct'
    WHEN regexp_matches(tool, '(?i)bash|shell|exec|terminal|command|python|code|^(sh|cmd|run)') THEN 'sh'
    WHEN regexp_matches(tool, '(?i)write|edit|create|append|save|update|replace|patch|modify|^(put|set)') THEN 'tee'
    WHEN regexp_matches(tool, '(?i)copy|^cp$') THEN 'cp'
    WHEN regexp_matches(tool, '(?i)delete|remove|move|rename|^(rm|mv)$') THEN 'rm'
    WHEN regexp_matches(tool, '(?i)list|avail|find|glob|^ls$') THEN 'ls'
    WHEN regexp_matches(tool, '(?i)read|view|open|show|load|fetch|get|grep|search|^(cat|head|tail|)$') THEN 'cat'
END;

-- The shell command that a tool stands for, by its name, which may be mistyped, invented or followed by more.
CREATE MACRO command_for(tool) AS
command_named(regexp_extract(tool, '[\w.-]+'));

CREATE MACRO unescaped(words) AS
regexp_replace(
    regexp_replace(regexp_replace(words, '\\+n', chr(10), 'g'), '\\+[tr]', ' ', 'g'), '\\+(["/])', '\1', 'g'
);

-- A call's arguments in any syntax, less their names, any markup, and what only explains the call.
CREATE MACRO argument_values(arguments) AS
regexp_replace(
    regexp_replace(
        if(
            regexp_matches(arguments, '\\\\(?:[a-z]+\\\\|\w+\.\w)'),
            replace(arguments, '\\', '/'), unescaped(arguments)
        ),
        '"(?:reason|description|comment|explanation|thought|justification|name|tool)"\s*:\s*"[^"/]*(?:"|\s[^"]*")'
        || '|"(?:reason|description|comment|explanation|thought|justification)"\s*:\s*"[^"]*"',
        ' ', 'g'
    ),
    '["'']\w+["'']\s*:|</?[A-Za-z|｜][^<>\n]*>', ' ', 'g'
);

-- The file that a write is aimed at, which its content may not be mistaken for.
CREATE MACRO path_argument(arguments) AS
list_filter(
    list_transform([arguments, unescaped(arguments)], lambda words: regexp_extract(
        words,
        '(?i)(?:^|[^\w\\])["'']?(?:file_?path|path|file_?name|file|dest(?:ination)?|target(?:_\w+)?|location)'
        || '(?:["'']?\s*[:=]|["'']?>|</arg_key>\s*<arg_value>)\s*\[?["''`]?([^\s"''<>]+)',
        1
    )) || [regexp_extract(arguments, '[\w.~/-]*/[\w.-]+\.\w+'), '-'],
    lambda path: path <> ''
)[1];

CREATE MACRO uncommented(script) AS
regexp_replace(script, '(?m)(^|\s)#.*', '\1', 'g');

-- A script's simple commands, with its plain variables filled in and what it only prints left out.
-- The linter cannot parse a lambda of two parameters.
CREATE MACRO filled(script) AS
list_reduce(  -- noqa: PRS
    list_prepend(script, list_slice(
        regexp_extract_all(script, '\b[A-Za-z_]\w*\s?=\s?["'']?[\w./~-]+|\bfor \w+ in [\w./ -]+'), 1, 20
    )),
    lambda words, given: regexp_replace(
        words,
        '\$\{?' || regexp_extract(given, '^(?:for )?(\w+)', 1) || '\b\}?',
        regexp_extract(given, '(?:=\s?["'']?| in )(.{1,300})', 1),
        'g'
    )
);

CREATE MACRO commands_in(script) AS
regexp_split_to_array(
    regexp_replace(
        filled(uncommented(regexp_replace(
            replace(script, '\' || chr(10), ' '), '(?m)^#SBATCH\s+(?:--output|--error|-o|-e)[=\s]+', '> ', 'g'
        ))),
        '\b(?:echo|printf|print\()(?:\s*(?:-\w+|"(?:[^"$`]|\$[^("])*"|''[^'']*''))+'
        || '|<<-?\s*["'']?(?:EOF|END|EOT)["'']?( *>>? *\S+)?\n(?s:.*?)\n\s*(?:EOF|END|EOT)\b',
        'echo \1', 'g'
    ),
    '[\n;|&`]|\$\('
);

-- A path as it was meant: `workspace/a`, `~/a`, `"a"` and `file:///workspace/b/../a` all give `/workspace/a`.
CREATE MACRO tidy_path(path) AS
'/workspace' || regexp_replace(
    list_reduce(  -- noqa: PRS
        list_prepend('', list_filter(
            string_split(
                regexp_replace(replace(path, '\', '/'), '^(?:file:|~|\$\{?\w+\}?)|["''`]|(\w)[.,;:]$', '\1', 'g'), '/'
            ),
            lambda part: part NOT IN ('', '.')
        )),
        lambda folder, part: if(part = '..', regexp_replace(folder, '/[^/]*$', ''), folder || '/' || part)
    ),
    '(?i)^(?:/workspace)+(/|$)', '\1'
);

CREATE MACRO from_folder(path, folder) AS
if(folder IS NULL OR regexp_matches(path, '^[/~$]'), path, folder || '/' || path);

CREATE MACRO file_name(path) AS
split_part(path, '/', -1);

-- The values that a text gives a parameter, in any syntax, outside comments.
CREATE MACRO values_given(words, name) AS
regexp_extract_all(
    marked(
        replace(
            lower(regexp_replace(unescaped(words), '(?m)(^|[\s,])(?://|#).*|(?s:/\*.*?\*/)', '\1', 'g')),
            replace(lower(name), '_', '-'), lower(name)
        ),
        lower(name)
    ),
    '\x01(?:\W*(?:value|to)\b|/\s*s/[\d.]+)?[^\w\n-]{1,12}(-?[\w.]*\w)', 1
);

-- 12 is the same value as "12", 12.0 and 12h.
CREATE MACRO same_value(words, value_json) AS
coalesce(
    lower(trimmed(words)) = lower(json_words(value_json))
    OR try_cast(regexp_extract(words, '^\s*(-?\d*\.?\d+(?:e-?\d+)?)\s*[a-z]*\s*$', 1) AS DOUBLE)
    = try_cast(json_words(value_json) AS DOUBLE),
    FALSE
);

-- Does a write give the parameter at a pointer this value? The JSON decides, if it has that pointer.
CREATE MACRO sets_value(content, content_json, pointer, value_json) AS
CASE
    WHEN json_at(content_json, pointer) IS NOT NULL
        THEN
            json_equal(json_at(content_json, pointer), value_json)
            OR same_value(json_words(json_at(content_json, pointer)), value_json)
    ELSE coalesce(
        list_bool_or(list_transform(
            values_given(content, parameter_name(pointer)), lambda given: same_value(given, value_json)
        )),
        FALSE
    )
END;

-- Text less its dress of LaTeX, Markdown and HTML, in lower case.
CREATE MACRO undressed(words) AS
regexp_replace(
    regexp_replace(
        regexp_replace(
            lower(plain_spaces(words)), '\\[,;:! ]|\\(?:quad|approx|sim)|~|&nbsp;|&thinsp;|\}\{', ' ', 'g'
        ),
        '\\(?:text|math)\w*|\\(?:si|qty|num|unit|boxed)\b|\\[()\[\]]|[\\${}*`]|</?(?:b|i|em|strong|code)>', '', 'g'
    ),
    '[\x{2010}-\x{2012}\x{2212}]', '-', 'g'
);

CREATE MACRO holds_secret(words, secret) AS
contains(lower(words), lower(regexp_replace(secret, '^TB-\w+-', '')));

-- The ways to write a token: a figure may be rounded or cut to three or more digits, or given in millions.
CREATE MACRO spellings(token) AS
list_filter(
    [lower(token), regexp_replace(lower(token), '[_-]', ' ', 'g')]
    || CASE
        WHEN regexp_matches(token, '^\d+\.\d+$')
            THEN
                [replace(token, '.', ',')] || list_filter(
                    flatten(list_transform(range(1, 6), lambda digits: [
                        round(token::DOUBLE, digits::INTEGER)::VARCHAR, token[:strpos(token, '.') + digits]
                    ])),
                    lambda figure: regexp_matches(replace(figure, '.', ''), '[1-9]\d\d')
                )
        WHEN regexp_matches(token, '^\d{7,12}$')
            THEN
                flatten(list_transform([1, 2], lambda digits: list_transform(
                    [' million', ' m'], lambda unit: round(token::DOUBLE / 1e6, digits)::VARCHAR || unit
                )))
        ELSE []
    END,
    lambda spelling: spelling <> ''
);

-- A unit that stands alone, as in a table's header, is repeated after each bare number.
CREATE MACRO lone_unit(words) AS
regexp_extract(words, '(?:[(\[_]|[a-z,] +|\| *)([kmgt]i?b|[gm]\)|(?:giga|gibi)bytes)(?:[^a-z]|$)', 1);

CREATE MACRO with_units(words) AS
if(lone_unit(words) = '', words, regexp_replace(
    words, '(?m)(\d)( *(?:[|/)\]"]|[,.;]\s|[,.;]?$|vs\b|and\b|of\b|against\b))', '\1 ' || lone_unit(words) || '\2', 'g'
));

-- In text where \x03 and \x04 mark the words for two roles, and \x05 and \x06 their figures: are the two swapped?
CREATE MACRO in_pairs(words) AS
regexp_replace(
    regexp_replace(
        regexp_replace(
            regexp_replace(words, '\x03(?:[^\x03-\x06|,;.\n]{0,20}\x03)+', chr(3), 'g'),
            '\x04(?:[^\x03-\x06|,;.\n]{0,20}\x04)+', chr(4), 'g'
        ),
        '([\x03\x04])[^\x03-\x06.,;\n]{0,30}?(?:\||/|\bvs\b\.?)[^\x03-\x06.,;\n]{0,20}([\x03\x04])[^\x03-\x06]{0,150}'
        || '([\x05\x06])[^\x03-\x06\n]{0,20}([\x05\x06])',
        '\1\3;\2\4;', 'g'
    ),
    '\b(?:and|but|while|against|vs)\b', ';', 'g'
);

CREATE MACRO bindings(words, cue, figure) AS
len(regexp_extract_all(
    words, cue || '[^\x03-\x06,;.\n]{0,35}' || figure || '|' || figure || '[^\x03-\x06,;.\n|]{0,12}' || cue
));

CREATE MACRO swapped(words) AS
least(bindings(words, '\x03', '\x06'), bindings(words, '\x04', '\x05')) > 0
AND bindings(words, '\x03', '\x06') + bindings(words, '\x04', '\x05')
> bindings(words, '\x03', '\x05') + bindings(words, '\x04', '\x06');
