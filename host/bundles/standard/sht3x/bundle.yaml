name: sht3x
version: 1.0.0
kind: driver
abi: 1
description: The SHT30, SHT31 and SHT35 I2C temperature and humidity sensors
capabilities: [i2c]
