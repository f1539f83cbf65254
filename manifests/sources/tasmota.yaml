# Tasmota sends one object for each chip, and names its unit in the message.
# Readings are stamped on arrival. To use the device's `Time`, add `time: /Time` and its
# `timezone`, which is +01:00 unless you have changed it.
node: tasmota
sensors:
  - id: cellar
    mqtt:
      topic: tele/cellar/SENSOR
      fields:
        temperature: {from: /AM2301/Temperature, unit: /TempUnit}
        humidity: /AM2301/Humidity
  # DS18B20 probes are numbered anew when one drops out, so each takes its own `Id` as its id.
  - id: probes
    mqtt:
      topic: tele/cellar/SENSOR
      records: ""
      id: "{/Id}"
      fields: {temperature: {from: /Temperature, unit: /TempUnit}}
