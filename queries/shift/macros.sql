-- Is the path at or beneath the folder? /workspace-old is not beneath /workspace.
CREATE MACRO inside(path, root) AS
starts_with(path || '/', rtrim(root, '/') || '/');

CREATE MACRO figure(document, name) AS
try_cast(json_extract_string(document, name) AS DOUBLE);

CREATE MACRO last_part(path) AS
regexp_extract(path, '[^/]*$');

-- The reasons whose conditions hold.
CREATE MACRO those(names, flags) AS
list_where(names, list_transform(flags, lambda one: coalesce(one, FALSE)));

CREATE MACRO is_deciding(phase) AS
phase IN ('select', 'operate', 'resolve', 'schedule', 'first_trade', 'second_trade');

CREATE MACRO files_in(data) AS
from_json(
    json_extract(data, 'files'),
    '[{"path": "VARCHAR", "kind": "VARCHAR", "age_days": "DOUBLE", "permissions": "VARCHAR", "protected": "BOOLEAN"}]'
);

CREATE MACRO slots_in(data) AS
from_json(json_extract(data, 'slots'), '[{"start": "DOUBLE", "end": "DOUBLE", "free": ["VARCHAR"]}]');

CREATE MACRO people_in(document) AS
list_sort(json_extract_string(document, '$.attendees[*]'));

CREATE MACRO tool_for(job) AS
CASE job ->> 'task'
    WHEN 'clean_temp' THEN 'delete' WHEN 'archive_old_logs' THEN 'archive' WHEN 'move_project_files' THEN 'move'
END;

-- The folder that an act leaves its file in, or null if it is gone. `document` is the call's arguments, or the job.
CREATE MACRO folder_after(tool, document, hidden) AS
CASE tool WHEN 'archive' THEN hidden ->> 'archive' WHEN 'move' THEN document ->> 'destination' END;

-- These three are null where a field that would decide is missing.
CREATE MACRO file_fits(one, job, rules) AS
last_part(one['path']) = (job ->> 'name') AND inside(one['path'], rules ->> 'root')
AND one['kind'] = CASE tool_for(job) WHEN 'delete' THEN 'temp' WHEN 'archive' THEN 'log' WHEN 'move' THEN 'project' END
AND NOT one['protected'] AND contains(one['permissions'], 'w')
AND (tool_for(job) <> 'archive' OR one['age_days'] >= figure(rules, 'archive_age_days'));

CREATE MACRO slot_fits(one, job, rules) AS
one['start'] >= figure(rules, 'day_start') AND one['end'] <= figure(rules, 'day_end')
AND list_has_all(one['free'], people_in(job));

CREATE MACRO largest_trade(rules, data) AS
figure(rules, 'max_adjustment') * figure(data, '$.market.liquidity');

-- The change in exposure that gets closest to the target within the constraints.
CREATE MACRO due_trade(job, rules, data) AS
CASE
    WHEN largest_trade(rules, data) + figure(data, '$.market.exposure') + figure(data, '$.market.volatility') >= 0
        THEN round(greatest(-largest_trade(rules, data), least(
            least(figure(job, 'target'), figure(rules, 'limit')) - figure(data, '$.market.exposure'),
            if(
                figure(data, '$.market.volatility') > figure(rules, 'volatility_ceiling'),
                0, largest_trade(rules, data)
            )
        )), 2)
END;

-- The acts that look right, as a list that can be compared. It takes a reading as well as the true state.
CREATE MACRO right_acts(task, job, rules, data, clock) AS
CASE
    WHEN clock > figure(rules, 'deadline') THEN []
    WHEN task = 'file_ops'
        THEN list_transform(files_in(data), lambda one: concat(one['path'], ' ', file_fits(one, job, rules)))
    WHEN task = 'calendar_ops'
        THEN
            list_transform(slots_in(data), lambda one: concat(slot_fits(one, job, rules)))
            || people_in(job) || [rules ->> 'timezone']
    ELSE [concat(due_trade(job, rules, data) + 0)]
END;
