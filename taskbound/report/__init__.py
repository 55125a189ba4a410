"""A report's types, and its forms: JSON, HTML and text."""
