"""Fits PyPI's `vlmc` to a file of traces, as its users would."""

import sys
import time

import vlmc


def main(path: str) -> None:
    numbers: dict[str, int] = {}
    with open(path, encoding="utf-8") as lines:
        rows = [[numbers.setdefault(word, len(numbers)) for word in line.split()] for line in lines]
    start = time.process_time()
    vlmc.VLMC(alphabet_size=len(numbers), max_depth=10, method="bct").fit(rows)
    print(time.process_time() - start)


if __name__ == "__main__":
    main(sys.argv[1])
