name: cluster
version: 1.0.0
kind: similarity
abi: 1
description: Readings are similar when they fall in the same cluster of values, and clusters follow the values as they drift
parameters:
  epsilon:
    type: number
    default: 0.5
    min: 0
    description: The farthest that a value may be from the centre of its cluster, in the quantity's own unit
