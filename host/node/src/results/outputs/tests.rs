//! Pins on a simulated board in virtual time, and webhooks against a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use isotherm_core::Time;
use isotherm_hardware::simulation::Simulation;
use serde_json::{Value, json};

use super::State::{Active, Clear, Unknown};
use super::webhook::{MAX_ATTEMPTS, MAX_QUEUED, Poster};
use super::*;
use crate::manifest::Output;

const PATIENCE: Duration = Duration::from_secs(60);

fn manifest(query: &str, outputs: &str) -> Manifest {
    let query = format!("{query}: {{sql: SELECT * FROM t WINDOW 1s, outputs: [{outputs}]}}");
    let text = format!("node: shed\nhome_assistant: true\nqueries: {{{query}}}");
    Manifest::parse(&text, Path::new(".")).unwrap()
}

fn report(state: State) -> Report {
    Report { state, since: Time::from_secs(60), count: 2 }
}

struct Bench {
    board: Simulation,
    outputs: Outputs,
    start: Instant,
}

impl Bench {
    fn new(outputs: &str) -> Self {
        Self::on(Simulation::new(), outputs)
    }

    fn on(board: Simulation, outputs: &str) -> Self {
        let mut bench = Self { outputs: Outputs::new(board.buses()), board, start: Instant::now() };
        bench.outputs.configure(&manifest("frost", outputs), bench.start);
        bench
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn follow(&mut self, second: u64, state: State) -> Vec<Message> {
        self.outputs.follow("frost", report(state), self.at(second))
    }

    /// Gives a state each second (`A`, `c` or `?`), and draws pin 17 (`#` for high).
    fn trace(&mut self, states: &str) -> String {
        let mut previous = ' ';
        let step = |(letter, second)| {
            if std::mem::replace(&mut previous, letter) != letter {
                self.follow(
                    second,
                    match letter {
                        'A' => Active,
                        'c' => Clear,
                        _ => Unknown,
                    },
                );
            }
            if self.outputs.deadline().is_some_and(|deadline| deadline <= self.at(second)) {
                self.outputs.tick(self.at(second));
            }
            if self.board.pin(17).unwrap() { '#' } else { '_' }
        };
        states.chars().zip(0..).map(step).collect()
    }
}

#[test]
fn a_pin_keeps_its_minimum_times_from_the_start_and_skips_what_ended_meanwhile() {
    let mut bench = Bench::new("gpio: {pin: 17, min_on: 4s, min_off: 2s}");
    let states = "AAAccccAAAAAAAcAccc";
    let levels = "__####__######_____";
    assert_eq!(bench.trace(states), levels);
    assert_eq!(bench.outputs.deadline(), None);
}

#[test]
fn a_pin_does_as_it_is_told_while_the_state_is_unknown() {
    for (keys, levels) in
        [("", "_#___"), ("on_unknown: on", "###_#"), ("on_unknown: hold", "_##__")]
    {
        assert_eq!(Bench::new(&format!("gpio: {{pin: 17, {keys}}}")).trace("?A?c?"), levels);
    }
}

#[test]
fn an_active_low_pin_is_high_at_the_start_and_after_a_stop_whatever_its_minimum() {
    let mut bench = Bench::new("gpio: {pin: 17, active_low: true, min_on: 1h}");
    assert_eq!(bench.board.pin(17), Some(true));
    assert_eq!(bench.trace("cAc"), "#__");
    bench.outputs.close();
    assert_eq!(bench.board.pin(17), Some(true));
}

#[test]
fn a_reload_retunes_a_pin_without_a_glitch_and_can_move_it_to_another_query() {
    let mut bench = Bench::new("gpio: {pin: 17, min_on: 1h}");
    assert_eq!(bench.trace("Ac"), "##");
    bench.outputs.configure(&manifest("frost", "gpio: {pin: 17, min_on: 5s}"), bench.at(2));
    assert_eq!((bench.board.pin(17), bench.outputs.deadline()), (Some(true), Some(bench.at(5))));

    bench.outputs.configure(&manifest("dew", "gpio: {pin: 17}"), bench.at(3));
    assert_eq!(bench.board.pin(17), Some(false));
    bench.outputs.follow("dew", report(Active), bench.at(4));
    assert_eq!(bench.board.pin(17), Some(true));
}

#[test]
fn a_pin_that_cannot_be_opened_is_reported_and_tried_again() {
    let board = Simulation::new();
    let taken = board.buses().output(17, false).unwrap();
    let mut bench = Bench::on(board, "gpio: {pin: 17}");
    bench.follow(0, Active);
    let status = bench.outputs.status().remove(0);
    assert_eq!((status.on, status.counts.failures), (None, 1));
    assert!(status.counts.problem.unwrap().starts_with("GPIO 17 "));

    drop(taken);
    while let Some(deadline) = bench.outputs.deadline() {
        bench.outputs.tick(deadline);
    }
    assert_eq!(
        (bench.board.pin(17), &bench.outputs.status()[0].counts.problem),
        (Some(true), &None)
    );
}

#[test]
fn messages_go_out_on_a_change_after_a_reconnection_and_from_a_new_output() {
    let fan = r#"mqtt: {topic: fan, active: '{"on": {count}}', clear: OFF, retain: false}"#;
    let mut bench = Bench::new(fan);
    assert_eq!(bench.follow(0, Unknown), []);
    assert_eq!(bench.follow(1, Active), [Message::new("fan", r#"{"on": 2}"#)]);
    assert_eq!(bench.follow(2, Active), []);
    assert_eq!(bench.follow(3, Clear), [Message::new("fan", "OFF")]);
    assert_eq!(bench.outputs.restate(), [Message::new("fan", "OFF")]);
    let both = manifest("frost", &format!("mqtt: {{topic: log, retain: true}}, {fan}"));
    assert_eq!(bench.outputs.configure(&both, bench.at(4)), [Message::retained("log", "clear")]);
}

#[test]
fn only_the_embedded_broker_retains_unasked_and_forgets_again_when_the_output_goes() {
    let mut bench = Bench::new("mqtt: {topic: fan}");
    assert_eq!(bench.follow(0, Active), [Message::retained("fan", "active")]);
    assert_eq!(bench.outputs.on_stop(), []);
    let mut elsewhere = manifest("frost", "mqtt: {topic: pump}");
    elsewhere.broker =
        Manifest::parse("{node: n, broker: 'mqtt://h'}", Path::new(".")).unwrap().broker;
    let messages = bench.outputs.configure(&elsewhere, bench.start);
    assert_eq!(messages, [Message::retained("fan", ""), Message::new("pump", "active")]);
    assert_eq!(bench.outputs.configure(&manifest("frost", ""), bench.start), []);
}

#[test]
fn on_stop_goes_out_at_a_stop_and_on_removal_but_not_on_an_edit() {
    let mut bench = Bench::new("mqtt: {topic: fan, active: ON, on_stop: '{node} OFF'}");
    assert_eq!(bench.outputs.on_stop(), [Message::retained("fan", "shed OFF")]);
    let edited = manifest("frost", "mqtt: {topic: fan, active: ON, on_stop: OFF}");
    assert_eq!(bench.outputs.configure(&edited, bench.start), []);
    let messages = bench.outputs.configure(&manifest("other", ""), bench.start);
    assert_eq!(messages, [Message::retained("fan", "OFF")]);
}

/// Hands over each request, and answers with the next status that it is given.
struct Server {
    url: String,
    requests: Receiver<String>,
    statuses: Sender<u16>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/secret-topic", listener.local_addr().unwrap());
        let ((seen, requests), (statuses, answers)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
                while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap() > 0
                {
                }
                let length = request.lines().find_map(|l| l.strip_prefix("content-length: "));
                let mut body = stream.by_ref().take(length.unwrap().parse().unwrap());
                body.read_to_string(&mut request).unwrap();
                let (Ok(()), Ok(status)) = (seen.send(request), answers.recv()) else { return };
                let head = "content-length: 0\r\nconnection: close\r\n\r\n";
                write!(stream.get_mut(), "HTTP/1.1 {status} X\r\n{head}").ok();
            }
        });
        Self { url, requests, statuses }
    }

    fn answer(&self, status: u16) -> String {
        self.statuses.send(status).unwrap();
        self.requests.recv_timeout(PATIENCE).unwrap()
    }

    fn body(&self, status: u16) -> String {
        self.answer(status).split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// A webhook that posts the count, and does not pause between attempts.
    fn poster(&self) -> Poster {
        let manifest =
            manifest("frost", &format!("webhook: {{url: '{}', body: '{{count}}'}}", self.url));
        let Output::Webhook(settings) = &manifest.queries[0].outputs[0] else { unreachable!() };
        Poster::new(settings.clone(), Duration::ZERO)
    }
}

fn numbered(count: usize) -> Change<'static> {
    Change {
        node: "shed",
        query: "frost",
        report: Report { count: count as u64, ..report(Active) },
    }
}

fn final_counts(poster: &Poster) -> Counts {
    poster.wait_until_idle(Instant::now() + PATIENCE);
    poster.counts()
}

#[test]
fn a_webhook_is_quiet_at_the_start_and_then_posts_each_change_with_its_headers() {
    let server = Server::start();
    let headers = "{Authorization: {env: CARGO_PKG_NAME}, Tags: 'is-{state}'}";
    let mut bench = Bench::new(&format!("webhook: {{url: '{}', headers: {headers}}}", server.url));
    for state in [Unknown, Clear, Active, Active, Unknown] {
        bench.follow(0, state);
    }
    let request = server.answer(200);
    for line in [
        "POST /secret-topic HTTP/1.1",
        "authorization: isotherm-node",
        "tags: is-active",
        "title: frost is active on shed",
        "content-type: application/json",
        r#"{"node":"shed","query":"frost","state":"active","since":"1970-01-01T00:01:00Z","count":2}"#,
    ] {
        assert!(request.lines().any(|sent| sent == line), "{line} is not in {request}");
    }
    assert!(server.body(204).contains(r#""state":"unknown""#));
}

#[test]
fn an_alert_that_ended_during_a_restart_gets_its_all_clear() {
    let server = Server::start();
    let mut bench =
        Bench::new(&format!("webhook: {{url: '{}', body: 'It is {{state}}'}}", server.url));
    bench.outputs.was_active("frost");
    bench.follow(0, Clear);
    assert_eq!(server.body(200), "It is clear");
}

#[test]
fn a_webhook_retries_in_order_within_its_limit_but_not_after_a_refusal() {
    let server = Server::start();
    let poster = server.poster();
    (0..3).for_each(|n| poster.send(numbered(n)));
    assert_eq!([500, 429, 200].map(|status| server.body(status)), ["0"; 3]);
    (0..MAX_ATTEMPTS).for_each(|_| assert_eq!(server.body(503), "1"));
    assert_eq!(server.body(401), "2");
    let problem = "127.0.0.1 answered 401 Unauthorized; check `url`, `headers` and `body`";
    let failures = u64::from(MAX_ATTEMPTS) + 3;
    assert_eq!(
        final_counts(&poster),
        Counts { done: 1, failures, dropped: 2, problem: Some(problem.into()) }
    );
}

#[test]
fn a_full_queue_drops_its_oldest_change() {
    let server = Server::start();
    let poster = server.poster();
    poster.send(numbered(0));
    server.requests.recv_timeout(PATIENCE).unwrap();
    (1..=MAX_QUEUED).for_each(|n| poster.send(numbered(n)));
    assert_eq!(poster.counts().dropped, 0);
    poster.send(numbered(MAX_QUEUED + 1));
    server.statuses.send(200).unwrap();
    (2..=MAX_QUEUED + 1).for_each(|n| assert_eq!(server.body(200), n.to_string()));
    assert_eq!(final_counts(&poster).dropped, 1);
}

#[test]
fn a_failed_tls_handshake_is_reported_without_the_secret_part_of_the_url() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/secret-topic", listener.local_addr().unwrap());
    let poster = Server { url, ..Server::start() }.poster();
    poster.stop_retrying();
    poster.send(numbered(0));
    let mut first_byte = [0];
    listener.accept().unwrap().0.read_exact(&mut first_byte).unwrap();
    assert_eq!(first_byte, [22], "a TLS handshake starts with this");
    let problem = final_counts(&poster).problem.unwrap();
    assert!(problem.starts_with("cannot post to 127.0.0.1") && !problem.contains("secret"));
}

#[test]
fn home_assistant_is_pointed_at_the_topics_that_carry_states_and_values() {
    let home = HomeAssistant::new(&manifest("frost", "")).unwrap();
    let entity = |message: &Message| serde_json::from_slice::<Value>(&message.payload).unwrap();

    let (query, state) =
        (home.announce_query("frost"), state_message("shed", "frost", Some(report(Active))));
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
