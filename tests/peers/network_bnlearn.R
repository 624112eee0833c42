# Learns a Bayesian network with bnlearn's hill climbing, and prints JSON. Starting R is not timed.
suppressMessages(library(bnlearn))
used <- system.time({
  table <- read.csv(commandArgs(TRUE)[1], colClasses = "factor", check.names = FALSE, na.strings = "")
  graph <- hc(table, score = "bic")
  bn.fit(graph, table)
})
pairs <- sprintf('["%s","%s"]', arcs(graph)[, 1], arcs(graph)[, 2])
cat(sprintf('{"seconds":%f,"arcs":[%s]}\n', used[1] + used[2], paste(pairs, collapse = ",")))
