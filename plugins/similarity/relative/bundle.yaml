name: relative
version: 1.0.0
kind: similarity
abi: 1
description: Readings are similar when they differ by at most a share of the larger
parameters:
  p:
    type: number
    default: 0.05
    min: 0
    max: 0.99
    description: The greatest difference between similar values, as a share of the larger
