# Firmware of your own: an id and a Unix time in the payload, one record or a list of them.
node: json
sensors:
  - id: loggers
    mqtt:
      topic: loggers/readings
      id: "{/device}"
      time: /ts
      fields: {temperature: {from: /kelvin, unit: K}}
