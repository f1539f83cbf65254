name: bme280
version: 1.0.0
kind: driver
abi: 1
description: The BME280 and BMP280 temperature, pressure and humidity sensors
capabilities: [i2c]
