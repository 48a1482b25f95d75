"""What earlier releases stored, and its conversion. No stage ever sees an old format."""
