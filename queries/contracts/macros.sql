-- How many characters two lists have in common before they differ.
CREATE MACRO alike_for(one, OTHER) AS
coalesce(
    list_position(list_transform(list_zip(one, other), lambda pair: pair[1] IS NOT DISTINCT FROM pair[2]), FALSE) - 1,
    len(one)
);

-- Text on one line, with its control characters spelled out.
CREATE MACRO visibly(words) AS
replace(replace(replace(words, chr(13), '\r'), chr(10), '\n'), chr(9), '\t');

-- Text with a stretch of it set off, and a little on either side. A long stretch loses its middle.
CREATE MACRO set_off(words, START, SIZE) AS
visibly(concat(
    CASE WHEN start > 16 THEN '…' END,
    right(left(words, start), 16),
    '⟦',
    if(
        size > 40,
        words[start + 1:start + 20] || '…' || words[start + size - 11:start + size],
        substr(words, start + 1, size)
    ),
    '⟧',
    substr(words, start + size + 1, 12),
    CASE WHEN length(words) > start + size + 12 THEN '…' END
));
