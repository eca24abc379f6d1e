"""The one error that users are meant to see."""


class CoterieError(ValueError):
    """A mistake in the input or the options. The message is one line with its location and cause.

    It names an option as a parameter in backquotes, such as `time_unit`; the command shows that as a flag.
    """
