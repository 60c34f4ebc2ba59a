"""From an input's tables to its order lines: unnested, filled down and joined."""
