name: mcp9808
version: 1.0.0
kind: driver
abi: 1
description: The MCP9808 I2C thermometer
capabilities: [i2c]
