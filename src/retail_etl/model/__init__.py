"""What every layer shares: the tables, each step's columns, results, errors and limits."""
