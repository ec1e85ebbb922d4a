"""From records to tables, verdicts and the HTML page."""
