"""The four stages: plain, deterministic functions of (state, batch, context) to outputs."""
