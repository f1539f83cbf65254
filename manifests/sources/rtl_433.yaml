# rtl_433 sends every radio sensor in range on one topic, the neighbours' too.
node: rtl_433
sensors:
  # One known device, picked out by what it says of itself.
  - id: garden
    mqtt:
      topic: rtl_433/+/events
      where: {/model: Acurite-Tower, /id: 11524}
      fields: {temperature: /temperature_C, humidity: /humidity}
  # Every device of one model, named after its channel.
  - id: pools
    mqtt:
      topic: rtl_433/+/events
      where: {/model: Ambientweather-F007TH}
      id: "pool-{/channel}"
      fields: {temperature: {from: /temperature_F, unit: F}}
