name: hash
version: 1.0.0
kind: join
abi: 1
description: The equi-join, with one table and one lookup a reading, for similarities that give single keys
limits:
  memory: 1GiB
  deadline: 10s
