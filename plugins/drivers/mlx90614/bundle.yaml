name: mlx90614
version: 1.0.0
kind: driver
abi: 1
description: The MLX90614 infrared thermometer
capabilities: [i2c]
