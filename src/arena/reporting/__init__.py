"""Reports, comparisons, tables, exports and figures of runs."""
