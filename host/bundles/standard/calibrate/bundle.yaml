name: calibrate
version: 1.0.0
kind: operator
abi: 1
description: Multiplies each value by a scale, and then adds an offset
shared: true
parameters:
  scale:
    type: number
    default: 1
    description: What each value is multiplied by
  offset:
    type: number
    default: 0
    description: What is then added
  quantity:
    type: text
    description: The only quantity to work on; all of them if left out
