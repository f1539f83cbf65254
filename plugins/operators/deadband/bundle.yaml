name: deadband
version: 1.0.0
kind: operator
abi: 1
description: Drops readings that differ too little from the last one passed on
shared: true
parameters:
  band:
    type: number
    default: 0.1
    min: 0
    description: The least change that is passed on, in the quantity's own unit
  heartbeat:
    type: duration
    default: 1min
    description: After this long a reading is passed on anyway; keep it below your queries' windows
  quantity:
    type: text
    description: The only quantity to work on; all of them if left out
