"""From files to tables, folds and their audits."""
