name: amg8833
version: 1.0.0
kind: driver
abi: 1
description: The AMG8833 8 x 8 thermal camera, as 64 sensors
capabilities: [i2c]
parameters:
  pitch:
    type: number
    default: 0.25
    min: 0
    max: 1000
    description: Metres between the spots that neighbouring pixels see, about a seventh of the distance to them
