# Tasmota sends one object for each chip, and names its unit in the message.
# Its `Time` has no zone, so say which one the device is set to.
node: tasmota
sensors:
  - id: cellar
    mqtt:
      topic: tele/cellar/SENSOR
      time: /Time
      timezone: UTC
      fields:
        temperature: {from: /AM2301/Temperature, unit: /TempUnit}
        humidity: /AM2301/Humidity
  # Several DS18B20 probes are numbered in the order found, so each takes its own `Id` as its id.
  - id: probes
    mqtt:
      - topic: tele/cellar/SENSOR
        id: "{/DS18B20-1/Id}"
        fields: {temperature: {from: /DS18B20-1/Temperature, unit: /TempUnit}}
      - topic: tele/cellar/SENSOR
        id: "{/DS18B20-2/Id}"
        fields: {temperature: {from: /DS18B20-2/Temperature, unit: /TempUnit}}
