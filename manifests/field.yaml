# Many like sensors on one wildcard topic, placed by a CSV file. A hot spot runs a fan.
node: silo
positions: field.csv
home_assistant: true
metrics: {sensor_values: true}
sensors:
  - id: probes
    silent_after: 2min
    mqtt: {topic: silo/+/temperature, id: "{1}", quantity: temperature}
queries:
  hot-spots:
    sql: >
      DETECT PHENOMENA IN temperature WHERE value > 30
      WINDOW 5 min STRENGTH 3 MIN SENSORS 3 RADIUS 3 m
    outputs:
      - gpio: {pin: 27, min_on: 5min, on_unknown: on}
