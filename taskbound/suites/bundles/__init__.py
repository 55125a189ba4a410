"""The suite `bundles`: a pinned repository, a frozen patch, and a fresh evaluator."""
