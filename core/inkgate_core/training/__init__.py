"""Learning to predict utility from a corpus."""
