"""The exceptions. Each message names the input, option, file or node at fault."""


class Error(Exception):
    """The base of Ingot's exceptions."""


class InvalidArgumentError(Error, ValueError):
    """An option or an input is wrong."""


class InvalidGraphError(Error):
    """The model's operators do not fit together, at least at these shapes."""


class InvalidFileError(Error):
    """A file was read, and its content is wrong."""


class FileAccessError(Error, OSError):
    """A file cannot be read or written."""


class UnsupportedError(Error):
    """Ingot or this machine lacks an operator, a type or a target."""


class OutOfMemoryError(Error, MemoryError):
    """The network does not fit in memory."""
