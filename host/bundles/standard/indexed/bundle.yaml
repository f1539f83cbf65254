name: indexed
version: 1.0.0
kind: join
abi: 1
description: The exact join, on a grid over space
limits:
  memory: 1GiB
  deadline: 10s
