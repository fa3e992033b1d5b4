"""The process of the `dawn` command."""

import atexit
import gc


def run() -> None:
    # Most objects belong to modules. Searching them for garbage slows the start and the exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from dawn_cli.main import main

    main()


if __name__ == "__main__":
    run()
