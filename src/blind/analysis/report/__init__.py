"""The report: one page that says what is known, and how surely."""
