name: smooth
version: 1.0.0
kind: operator
abi: 1
description: Replaces each value with an exponential moving average
shared: true
parameters:
  half_life:
    type: duration
    default: 10s
    min: 1ms
    description: How long the average takes to cover half of a step
  alpha:
    type: number
    min: 0.0001
    max: 1
    description: The weight of each new reading, however long it took to come, in place of half_life
  quantity:
    type: text
    description: The only quantity to work on; all of them if left out
