name: probe
version: 1.0.0
kind: join
abi: 1
description: Compares each reading with the sensors that have matched lately, and with a few others at random; it may miss pairs
parameters:
  explore:
    type: number
    default: 0.05
    min: 0
    max: 1
    description: The share of the other sensors with live readings that each reading probes at random, squared for a sensor that has all its partners; 1 makes the join exact
  partners:
    type: integer
    default: 16
    min: 1
    max: 256
    description: The most sensors that each sensor remembers as worth probing
  seed:
    type: integer
    default: 1
    description: The same seed and readings give the same results
limits:
  memory: 1GiB
  deadline: 10s
