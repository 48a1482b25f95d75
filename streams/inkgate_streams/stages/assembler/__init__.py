"""The assembler: it joins pen samples into signatures, and puts commands in order with them."""
