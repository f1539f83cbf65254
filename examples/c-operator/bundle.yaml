name: clamp
version: 1.0.0
kind: operator
abi: 1
description: Lowers each value that is above a ceiling to that ceiling
parameters:
  ceiling:
    type: number
    default: 100
    description: The greatest value that is passed on
