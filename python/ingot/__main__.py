"""The `ingot` command of the wheel. It imports nothing heavy, and hands over to the real program."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "ingot")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
