"""Another name for ``python -m warploom.cli.reference_tables``."""

from warploom.cli.reference_tables import main, renewed

__all__ = ["renewed"]

if __name__ == "__main__":
    main()
