"""Event types and topics: all that a till or a verifier has to know."""
