# ESPHome sends each quantity as a bare number on a topic of its own, and `nan` when it has none.
node: esphome
sensors:
  - id: attic
    mqtt:
      - {topic: attic/sensor/temperature/state, quantity: temperature}
      - {topic: attic/sensor/humidity/state, quantity: humidity}
