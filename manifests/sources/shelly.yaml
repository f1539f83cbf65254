node: shelly
sensors:
  # The first generation sends bare numbers, and 999 for a missing add-on probe.
  - id: boiler
    mqtt: {topic: shellies/shelly1-A4CF12/ext_temperature/0, quantity: temperature, invalid: [999]}
  # Later generations send notifications that hold only what changed.
  - id: bathroom
    hold: {for: 130min, every: 1min}
    mqtt:
      topic: shellyplusht-08b61f/events/rpc
      fields:
        temperature: /params/temperature:0/tC
        humidity: /params/humidity:0/rh
