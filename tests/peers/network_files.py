"""Prints what pyAgrum and pgmpy make of a BIF file: each variable's marginal, in the file's order."""

import json
import sys
from xml.etree import ElementTree

import pyagrum as gum
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader


def main(bif: str, svg: str) -> None:
    network = gum.loadBN(bif)
    names = [network.variable(node).name() for node in sorted(network.nodes())]
    first = gum.LazyPropagation(network)
    second = VariableElimination(BIFReader(bif).get_model())
    labels = ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")
    found = {
        "pyagrum": [first.posterior(name).tolist() for name in names],
        "pgmpy": [second.query([name], show_progress=False).values.tolist() for name in names],
        "labels": [label.text for label in labels],
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
