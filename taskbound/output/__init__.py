"""What users are handed: files, tables and text for a terminal."""
