"""Results as words and tables, which the pages, the report and the terminal share."""
