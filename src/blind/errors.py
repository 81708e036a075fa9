"""The errors that commands print as one line."""


class BlindError(Exception):
    """Something that the user can put right; the message names the cause."""


class Diverged(BlindError):
    """The physics or the loss stopped being finite."""
