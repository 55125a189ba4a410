-- Less those that were deleted.
FROM final_files
ANTI JOIN (
    FROM file_effects
    WHERE deleted
) USING (run_id, seq)
