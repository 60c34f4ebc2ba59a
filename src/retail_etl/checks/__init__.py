"""From a table of text and its plan to typed order lines, each with all of its faults."""
