//! Sensors over MQTT.
