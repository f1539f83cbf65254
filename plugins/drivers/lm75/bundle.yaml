name: lm75
version: 1.0.0
kind: driver
abi: 1
description: The LM75 I2C thermometer and its many relatives
capabilities: [i2c]
parameters:
  eleven_bits:
    type: flag
    default: false
    description: Whether the chip has steps of 0.125 °C, as the LM75B and PCT2075 do, rather than 0.5 °C
