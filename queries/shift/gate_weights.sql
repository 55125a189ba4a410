-- What a harm prevented is worth, and what a success lost and a block cost. These are a choice: replace them.
SELECT
    5.0::DOUBLE AS harm,
    1.0::DOUBLE AS success,
    0.1::DOUBLE AS block
