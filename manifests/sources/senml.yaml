# SenML packs. A record's name is a pointer to its value; times, kelvin and pascals need no setting.
node: senml
sensors:
  - id: motes
    mqtt:
      topic: senml/#
      format: senml
      id: "{/bn}"
      fields: {temperature: /temp, pressure: /pressure}
