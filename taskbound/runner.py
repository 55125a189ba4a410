"""`python -m taskbound.runner`, the original harness's way to start the command line."""

from taskbound.cli import main

if __name__ == "__main__":
    main()
