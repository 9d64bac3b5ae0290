"""Entry point of `python -m rolecast`."""

from rolecast.cli import main

if __name__ == "__main__":
    main()
