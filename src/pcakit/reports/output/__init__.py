"""Files that a run writes, and the rules for what they may replace."""
