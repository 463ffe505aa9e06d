"""The one error that a user's input raises."""

from os import PathLike


class InputError(ValueError):
    """Input that cannot be used, with where it is, the cause and the fix."""

    def __init__(
        self,
        cause: str,
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        fix: str | None = None,
    ) -> None:
        self.cause, self.file, self.line, self.fix = cause, file, line, fix
        place = [] if file is None else ["standard input" if str(file) == "-" else str(file)]
        if line is not None:
            place.append(f"line {line}")
        message = f"{', '.join(place)}: {cause}" if place else cause
        super().__init__(f"{message}. {fix}" if fix else message)
