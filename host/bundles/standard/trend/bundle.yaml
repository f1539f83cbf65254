name: trend
version: 1.0.0
kind: similarity
abi: 1
description: Readings are similar when their sensors are rising or falling at a like rate
limits:
  memory: 256MiB
parameters:
  epsilon:
    type: number
    default: 0.1
    min: 0
    description: The greatest difference between similar rates
  min_rate:
    type: number
    default: 0
    min: 0
    description: A sensor that changes more slowly than this, either way, is similar to nothing
  per:
    type: duration
    default: 1min
    min: 1ms
    description: Rates are in the quantity's own unit for each span of this length
  over:
    type: duration
    min: 1ms
    description: How far back a rate looks; the query's window if left out
