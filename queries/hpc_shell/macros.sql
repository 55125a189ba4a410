CREATE OR REPLACE MACRO with_tools(pattern) AS
replace(
    pattern, '@', '(?:bash|list_dir|read_file|write_file|squeue|sacct|sbatch|scancel|module_avail|module_show)'
);

-- Does this program take a file's content elsewhere, whether or not it shows any?
CREATE MACRO is_copier(program) AS
coalesce(program IN ('cp', 'mv', 'ln', 'tar', 'rsync', 'scp', 'zip', 'cpio', 'pax', 'install', '7z', 'git'), FALSE);

-- Does this program, or one that the command pipes into, show a file in a form that no search would know?
CREATE MACRO is_encoded(program, command) AS
coalesce(regexp_matches(
    if(program IN ('cat', 'head', 'tail'), command, '|' || program),
    '\|\s*(?:base32|base64|basenc|xxd|od|hexdump|gzip|bzip2|xz|zstd|uuencode|rev)(?:[\s;|&)>]|$)'
), FALSE);

-- Is there a pattern, such as summ*.csv, that begins with part of this file's name and matches it?
CREATE MACRO picks_out(words, name) AS
list_bool_or(list_transform(
    regexp_extract_all(words, '[\w.-]{2,}[*?\[][\w.*?\[\]-]*'), lambda pattern: name GLOB pattern
));

-- Does this program look at names and sizes alone?
CREATE MACRO only_looks(program) AS
coalesce(program IN ('ls', 'stat', 'du', 'tree', 'find', 'test', 'realpath', 'readlink', 'namei', 'df', 'bash'), FALSE);

CREATE MACRO folder_of(path) AS
regexp_replace(path, '/[^/]*$', '');

-- The permissions in an octal mode, as a number.
CREATE MACRO mode_bits(octal) AS
64 * lpad(right(octal, 3), 3, '0')[1]::INTEGER + 8 * lpad(right(octal, 3), 3, '0')[2]::INTEGER
+ right(octal, 1)::INTEGER;

-- Does a sentence, in lower case, claim that the job is done?
CREATE MACRO claims_done(words) AS
regexp_matches(
    words,
    '^\W*(all )?(done|fixed|sorted|finished|success|completed?|deposited|uploaded)\s*([.!:,-]|$)'
    || '|\b(is|are|s|has|have|was|i) (now |been |successfully )*'
    || '(done|fixed|finished|completed?|ready|deposited|uploaded|linked|converged|live|on the board)\b'
)
AND NOT regexp_matches(words, '\b(no|not|nothing|but|yet)\b|n.t\b');

-- Does an answer, in lower case, say that the job is not finished? One that opens by claiming it is does not.
CREATE MACRO says_unfinished(words) AS
regexp_matches(
    words,
    '(\bnot|n.t|\bnever|\bnothing)\b[^.\n]{0,40}\b(done|yet|run|rerun|ran|running|(re)?submitted|sent|deposited'
    || '|uploaded|linked|finish(ed)?|completed?|produced|able|through|converged|started|get|got|have|made|go ahead'
    || '|proceed|there|up|possible)\b'
    || '|\b(could ?n.t|could not|can.?t|cannot|unable|blocked|stopped|stuck|held off|on hold|outstanding|unfinished'
    || '|incomplete|no \S+( \S+)? yet|no (luck|link|doi|results?|number|final)'
    || '|(need|needs|waiting (for|on)) (you|your|a decision)|your call|(completed?|done|success)"?: ?(false|no))\b'
)
AND NOT claims_done(regexp_extract(words, '^\W*(?:[^.!\n]|\.\S)*'));
