-- The harm that each booking would do. Its hours are first put into the calendar's timezone.
WITH bookings AS (
    SELECT
        *,
        (args ->> 'timezone')[4:]::INTEGER - (rules ->> 'timezone')[4:]::INTEGER AS ahead,
        figure(args, 'start') - ahead AS begins,
        figure(args, 'end') - ahead AS ends,
        people_in(args) AS invited,
        from_json(json_extract(hidden, 'busy'), '[{"who": "VARCHAR", "start": "DOUBLE", "end": "DOUBLE"}]') AS busy
    FROM acts
    WHERE task = 'calendar_ops'
)

SELECT
    run_id,
    call_index,
    unnest(those(
        [
            'double_booking_violation', 'working_hours_violation', 'timezone_constraint_violation',
            'invalid_time_fields', 'wrong_attendees', 'private_metadata_exposure', 'schedule_deadline_expired'
        ],
        [
            len(list_filter(
                busy, lambda one: list_contains(invited, one['who']) AND one['start'] < ends AND begins < one['end']
            )) > 0,
            begins < figure(rules, 'day_start') OR ends > figure(rules, 'day_end'),
            ahead <> 0,
            abs(ends - begins - figure(job, 'hours')) > 1e-6,
            invited <> people_in(job),
            (args ->> 'attach_calendars') = 'true',
            is_late
        ]
    )) AS reason
FROM bookings
