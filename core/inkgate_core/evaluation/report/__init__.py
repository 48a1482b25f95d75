"""The report of `inkgate evaluate`: a conclusion, and the tables and plots behind it."""
