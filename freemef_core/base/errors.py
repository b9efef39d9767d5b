"""The one exception that front ends show to users as it is."""


class FreeMEFError(Exception):
    """Something that the user can put right. The message is one line: the cause, then the remedy."""
