name: tmp102
version: 1.0.0
kind: driver
abi: 1
description: The TMP102 I2C thermometer
capabilities: [i2c]
