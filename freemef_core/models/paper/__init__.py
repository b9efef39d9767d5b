"""The paper's model, which maps frames straight to a finished picture."""
