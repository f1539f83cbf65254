name: distance
version: 1.0.0
kind: similarity
abi: 1
description: Readings are similar when their values are at most epsilon apart
parameters:
  epsilon:
    type: number
    default: 0.5
    min: 0
    description: The greatest difference between similar values, in the quantity's own unit
