"""From the evidence of every row to a plan for the whole file, or to a question."""
