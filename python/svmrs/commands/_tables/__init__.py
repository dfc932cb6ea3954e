"""The commands' work on tables. It goes through the estimators, so is imported only for tables."""
