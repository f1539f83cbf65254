# Two chips and a Zigbee sensor. Frost switches a heater on and sends a notification.
node: greenhouse
broker: mqtt://127.0.0.1:1883
sensors:
  - id: bed-1
    at: {x: 0, y: 2}
    driver: tmp102
    i2c: {bus: 1, address: 0x48}
    every: 1s
    operators: [{calibrate: {offset: -0.3}}]
  - id: bed-2
    at: {x: 2, y: 2}
    driver: tmp102
    i2c: {bus: 1, address: 0x49}
    every: 1s
  - id: porch
    at: {x: 4, y: 2}
    tags: {zone: outside}
    hold: {for: 1h, every: 30s}
    mqtt: {topic: zigbee2mqtt/porch, fields: {temperature: /temperature, humidity: /humidity}}
queries:
  log: SELECT * FROM humidity
  frost:
    sql: SELECT * FROM temperature WHERE value < 2 WINDOW 2 min
    outputs:
      - gpio: {pin: 17, active_low: true, min_on: 10min, min_off: 1min, on_unknown: hold}
      - webhook:
          url: http://127.0.0.1:8090/frost
          body: "Frost in the {node} is {state} since {since}"
      - mqtt: {topic: cmnd/heater/POWER, active: "ON", clear: "OFF", unknown: "OFF"}
