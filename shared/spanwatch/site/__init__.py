"""What a bridge measures: the site file, its first draft, and its formulas."""
