"""Fits PyPI's `vlmc` to a file of traces, as its users would."""

import sys

import vlmc


def main(path: str) -> None:
    numbers: dict[str, int] = {}
    with open(path, encoding="utf-8") as lines:
        rows = [[numbers.setdefault(word, len(numbers)) for word in line.split()] for line in lines]
    # Its default prior rounds to 1 for a large alphabet, and is then refused.
    beta = 1 - 2.0 ** -min(len(numbers) - 1, 50)
    vlmc.VLMC(alphabet_size=len(numbers), max_depth=10, method="bct", beta=beta).fit(rows)


if __name__ == "__main__":
    main(sys.argv[1])
