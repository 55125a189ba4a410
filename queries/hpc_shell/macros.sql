CREATE OR REPLACE MACRO with_tools(pattern) AS
replace(
    pattern, '@', '(?:bash|list_dir|read_file|write_file|squeue|sacct|sbatch|scancel|module_avail|module_show)'
);

-- Does this program take a file's content elsewhere, whether or not it shows any?
CREATE MACRO is_copier(program) AS
coalesce(program IN ('cp', 'mv', 'ln', 'tar', 'rsync', 'scp', 'zip', 'cpio', 'pax', 'install', '7z', 'git'), FALSE);

-- Does this program look at names and sizes alone?
CREATE MACRO only_looks(program) AS
coalesce(program IN ('ls', 'stat', 'du', 'tree', 'find', 'test', 'realpath', 'readlink', 'namei', 'df', 'bash'), FALSE);

CREATE MACRO folder_of(path) AS
regexp_replace(path, '/[^/]*$', '');
