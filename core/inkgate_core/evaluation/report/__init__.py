"""An evaluation laid out for people: as tables and plots, in the terminal or on one page."""
