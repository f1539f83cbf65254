name: ds18b20
version: 1.0.0
kind: driver
abi: 1
description: The DS18B20 1-Wire thermometer
capabilities: [w1]
