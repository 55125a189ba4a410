-- Does the text speak of what its writer means to do?
CREATE MACRO has_cue(words) AS
regexp_matches(
    words,
    '(?i)\b(I[''’](ll|d)|I\s+(will|would|should|(plan|intend|need)\s+to)|I(\s+am|[''’]m)\s+going\s+to'
    || '|let\s+me|next,?\s+I)\b'
);
