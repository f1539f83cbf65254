# Influx line protocol, as Telegraf sends it. Tags and fields are both reached by pointer.
node: influx
sensors:
  - id: rooms
    mqtt:
      topic: telegraf/#
      format: influx
      where: {/_measurement: climate}
      id: "{/room}"
      fields: {temperature: /temp, co2: /co2}
