"""Labels of other runs, by a model or by people."""
