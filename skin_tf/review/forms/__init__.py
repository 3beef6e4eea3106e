"""A review of a form: several fields for each case, and a model that fills the rest of the table."""
