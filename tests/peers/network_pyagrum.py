"""Learns and queries Bayesian networks with pyAgrum, on one thread, and prints JSON."""

import json
import sys
import time
from typing import Any

import pyagrum as gum


def learn(table: str) -> dict[str, Any]:
    """Hill climbing on the BIC, and then the parameters. Starting Python is not timed."""
    start = time.process_time()
    learner = gum.BNLearner(table)
    learner.setNumberOfThreads(1)
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useNoPrior()
    graph = learner.learnDAG()
    learner.useSmoothingPrior(1e-3)
    network = learner.learnParameters(graph, False)
    seconds = time.process_time() - start
    arcs = [[network.variable(node).name() for node in arc] for arc in network.arcs()]
    return {"seconds": seconds, "arcs": arcs}


def ask(engine: Any, queries: list[dict[str, Any]]) -> float:
    """Each query has a target and all its evidence."""
    start = time.process_time()
    for query in queries:
        engine.setEvidence(query["evidence"])
        engine.setTargets({query["target"]})
        engine.posterior(query["target"])
    return time.process_time() - start


def watch(engine: Any, runs: list[dict[str, Any]]) -> float:
    """Each query is a run, whose evidence comes a piece at a time."""
    start = time.process_time()
    for run in runs:
        engine.eraseAllEvidence()
        engine.setTargets({run["target"]})
        for name, state in run["evidence"].items():
            engine.addEvidence(name, state)
            engine.posterior(run["target"])
    return time.process_time() - start


def main(task: str, path: str, queries: str = "") -> dict[str, Any]:
    gum.setNumberOfThreads(1)
    if task == "learn":
        return learn(path)
    network = gum.loadBN(path)
    with open(queries, encoding="utf-8") as file:
        lines = [json.loads(line) for line in file]
    engines = [gum.LazyPropagation(network), gum.VariableElimination(network)]
    return {"seconds": min({"ask": ask, "watch": watch}[task](e, lines) for e in engines)}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
