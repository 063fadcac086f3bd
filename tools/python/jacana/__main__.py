"""The `jacana` command, and `python -m jacana`: hands the process over to the program in this package."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "jacana")
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, ["jacana", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"jacana: {program} cannot be run: {error.strerror}. `pip install` puts it there.")


if __name__ == "__main__":
    main()
