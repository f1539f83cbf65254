name: cpu-thermal
version: 1.0.0
kind: driver
abi: 1
description: The processor's own temperature
capabilities: [thermal]
