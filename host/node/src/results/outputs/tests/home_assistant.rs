//! What Home Assistant is told.

use isotherm_core::Time;
use isotherm_core::engine::{Report, State};
use serde_json::{Value, json};

use crate::manifest::Manifest;
use crate::mqtt::Message;
use crate::results::outputs::{HomeAssistant, state_message};

#[test]
fn home_assistant_is_pointed_at_the_topics_that_carry_states_and_values() {
    let manifest = Manifest::parse("{node: shed, home_assistant: true}", ".".as_ref()).unwrap();
    let home = HomeAssistant::new(&manifest).unwrap();
    let report = Report { state: State::Active, since: Time::from_secs(60), count: 2 };
    let entity = |message: &Message| serde_json::from_slice::<Value>(&message.payload).unwrap();

    let (query, state) =
        (home.announce_query("frost"), state_message("shed", "frost", Some(report)));
    assert_eq!(query.topic, "homeassistant/binary_sensor/isotherm-shed/frost/config");
    assert_eq!(entity(&query)["state_topic"], "isotherm/shed/state/frost");
    assert_eq!((state.topic.as_str(), state.retained), ("isotherm/shed/state/frost", true));
    assert_eq!(
        entity(&state),
        json!({"state": "active", "since": "1970-01-01T00:01:00Z", "count": 2})
    );

    let sensor = home.announce_sensor("a/#", "temperature");
    assert_eq!(sensor.topic, "homeassistant/sensor/isotherm-shed/a_2f_23__temperature/config");
    assert_eq!(entity(&sensor)["state_topic"], home.value("a/#", "temperature", 1.5).topic);
    assert_eq!(entity(&sensor)["unit_of_measurement"], "°C");
    let absolute = entity(&home.announce_sensor("a", "absolute_humidity"));
    assert_eq!(
        (&absolute["unit_of_measurement"], absolute.get("device_class")),
        (&json!("g/m³"), None)
    );
    assert!(home.has_started(&Message::new(home.filter(), "online")));
    assert!(!home.has_started(&Message::new(home.filter(), "offline")));
}
