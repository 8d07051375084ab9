"""The result table and the report page."""
