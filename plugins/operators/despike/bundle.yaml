name: despike
version: 1.0.0
kind: operator
abi: 1
description: Drops readings that stray far from the median of the latest few
shared: true
parameters:
  threshold:
    type: number
    default: 5
    min: 0
    description: The farthest that a value may be from the median, in the quantity's own unit
  window:
    type: integer
    default: 5
    min: 3
    max: 101
    description: How many readings the median covers, the new one included
  quantity:
    type: text
    description: The only quantity to work on; all of them if left out
