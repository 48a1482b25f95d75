"""Reading a gate's outputs from a cursor, whether they are kept in a store or in topics."""
