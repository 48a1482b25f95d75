"""The assembler: pen samples and commands in; whole signatures and orders out."""
