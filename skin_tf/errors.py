"""The error that users can fix."""


class UserError(ValueError):
    """A problem with the input, the settings or the machine, and what to do about it.

    The command line prints the message alone. It never quotes a document, which may be patient data.
    """
