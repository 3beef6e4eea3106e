"""Numbers and dates, found in the text and learnt from a table's values. See docs/values.md."""
