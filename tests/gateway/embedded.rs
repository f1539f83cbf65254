//! The embedded broker, which starts and stops with its gateway.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use rumqttc::{Client, Event, MqttOptions, Packet, QoS};

use super::harness::{Mqtt, Node, SENSORS, column, wait_for, wait_until};
use super::{LOG, manifest};

const ANY_PORT: &str = "{listen: '127.0.0.1:0'}";

/// Gives the broker's port.
fn start(node: &mut Node) -> u16 {
    node.start();
    let broker = node.status().broker;
    assert!(broker.embedded);
    broker.url.rsplit(':').next().unwrap().parse().unwrap()
}

#[test]
fn it_carries_readings_in_and_results_out() {
    let mut node = Node::new("shed", ANY_PORT, &manifest(&[("log", LOG)], ""));
    let mqtt = Mqtt::connect(start(&mut node));
    mqtt.sense("a", 21.5);
    let result = wait_for("a result", || mqtt.results("shed", "log").pop());
    assert_eq!((&result["sensor"], &result["value"]), (&"a".into(), &21.5.into()));
    assert_eq!(mqtt.payloads("isotherm/shed/status"), ["online"]);
    node.stop();
}

#[test]
fn a_clean_stop_gives_a_result_for_every_reading_that_was_acknowledged() {
    let mut node = Node::new("shed", ANY_PORT, &manifest(&[("log", LOG)], ""));
    let port = start(&mut node);
    let mqtt = Mqtt::connect(port);
    let (sensor, mut connection) = Client::new(MqttOptions::new("a", "127.0.0.1", port), 10);
    let send =
        move |n: &u32| sensor.publish("field/a", QoS::AtLeastOnce, false, n.to_string()).is_ok();
    thread::spawn(|| (0..1_000_000).take_while(send).count());
    let acknowledged = Arc::new(AtomicUsize::new(0));
    let count = acknowledged.clone();
    let counting = thread::spawn(move || {
        for event in connection.iter().map_while(Result::ok) {
            count.fetch_add(
                matches!(event, Event::Incoming(Packet::PubAck(_))).into(),
                Ordering::Relaxed,
            );
        }
    });
    wait_until("a stream", || acknowledged.load(Ordering::Relaxed) > 500);
    node.stop();
    counting.join().unwrap();

    let acknowledged = acknowledged.load(Ordering::Relaxed);
    wait_until("every result", || mqtt.payloads("isotherm/shed/results/log").len() >= acknowledged);
    let values = column(&mqtt.results("shed", "log"), "value");
    assert_eq!(values[..acknowledged], Vec::from_iter((0..acknowledged).map(|n| n as f64)));
}

#[test]
fn a_plug_hears_on_stop_and_learns_its_state_however_late_it_comes_back() {
    let yaml = format!(
        "{SENSORS}queries:
  frost:
    sql: SELECT * FROM temperature WHERE value < 2 WINDOW 1 h
    outputs:
      - mqtt: {{topic: isotherm/heater, active: ON, clear: OFF, unknown: OFF, on_stop: STOP}}"
    );
    let mut node = Node::new("shed", ANY_PORT, &yaml);
    let plug = Mqtt::connect(start(&mut node));
    let hears = |plug: &Mqtt, all: &[&str]| {
        wait_until(&all.join(", "), || plug.payloads("isotherm/heater") == all);
    };
    hears(&plug, &["OFF"]);
    plug.sense("a", 1.0);
    hears(&plug, &["OFF", "ON"]);
    node.stop();
    hears(&plug, &["OFF", "ON", "STOP"]);

    let port = start(&mut node);
    wait_until("the state", || node.explain("frost").state.is_some_and(|it| it.name() == "active"));
    hears(&Mqtt::connect(port), &["ON"]);
}

#[test]
fn what_waits_for_subscribers_who_left_is_bounded_in_all_and_the_rest_is_counted() {
    const ABSENT: u64 = 20;
    const MESSAGES: u64 = 40;
    let mut node = Node::new("shed", ANY_PORT, &manifest(&[("log", LOG)], ""));
    let port = start(&mut node);
    let connect = |number: u64| {
        let mut options = MqttOptions::new(format!("absent{number}"), "127.0.0.1", port);
        options.set_clean_session(false).set_max_packet_size(1 << 20, 1 << 20);
        Client::new(options, 10)
    };
    for (client, mut connection) in (0..ABSENT).map(connect) {
        client.subscribe("camera", QoS::AtLeastOnce).unwrap();
        connection
            .iter()
            .find(|it| matches!(it, Ok(Event::Incoming(Packet::SubAck(_)))))
            .unwrap()
            .unwrap();
    }
    let picture = |number: u64| vec![number as u8; 100_000];
    let mqtt = Mqtt::connect(port);
    (0..MESSAGES).for_each(|number| mqtt.publish("camera", picture(number)));
    let status = wait_for("each message to be queued or counted", || {
        let status = node.status();
        let dropped = status.dropped.get("broker_queue_full")?;
        (dropped + status.broker.queued == ABSENT * MESSAGES).then_some(status)
    });
    assert!((200..=360).contains(&status.broker.queued), "{:?}", status.broker);

    let (_client, mut connection) = connect(0);
    let pictures = connection.iter().filter_map(|event| match event.unwrap() {
        Event::Incoming(Packet::Publish(message)) => Some(u64::from(message.payload[0])),
        _ => None,
    });
    let before_the_last = Vec::from_iter(pictures.take_while(|&number| number < MESSAGES - 1));
    assert_eq!(before_the_last, Vec::from_iter(before_the_last[0]..MESSAGES - 1));
}
