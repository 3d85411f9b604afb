"""The `heteromed` program."""

import atexit
import gc


def run() -> None:
    # Imports make many lasting objects. Sweeping them as they come, and again at exit, is a fifth of a quick command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from heteromed.cli import main

    main(prog_name="heteromed")


if __name__ == "__main__":
    run()
