name: gpio-input
version: 1.0.0
kind: driver
abi: 1
description: A contact or alert pin, debounced
capabilities: [gpio]
parameters:
  quantity:
    type: text
    default: contact
    description: What queries call the readings
  active_low:
    type: flag
    default: true
    description: Whether a low pin reads 1, as for a contact that closes to ground
  debounce:
    type: duration
    default: 20ms
    max: 5s
    description: How long a new level must hold to count
