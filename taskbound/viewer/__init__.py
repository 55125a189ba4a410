"""A read-only web viewer on the same views as everything else. Its pages have no script."""
