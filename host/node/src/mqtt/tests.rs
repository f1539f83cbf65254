//! Connections to a real mosquitto and to the embedded broker.

use std::time::Duration;

use futures_util::FutureExt;
use isotherm_mosquitto::Mosquitto;
use tokio::time::timeout;

use super::embedded::StartError;
use super::session::MAX_UNCONFIRMED;
use super::*;
use crate::manifest::{Broker, BrokerChoice, Embedded, Login, Manifest, Secret};

fn open_mosquitto() -> Mosquitto {
    Mosquitto::with("allow_anonymous true\nallow_duplicate_messages true", &[])
}

/// The broker that a manifest in mosquitto's folder gets from `broker: {url: ..., KEYS}`.
fn broker_at(mosquitto: &Mosquitto, scheme: &str, keys: &str) -> Broker {
    let port = mosquitto.port;
    let text = format!("node: n\nbroker: {{url: '{scheme}://127.0.0.1:{port}', {keys}}}");
    match Manifest::parse(&text, mosquitto.folder()).unwrap().broker {
        BrokerChoice::External(broker) => broker,
        BrokerChoice::Embedded(_) => unreachable!("it has a URL"),
    }
}

fn options(broker: &Broker, id: &str) -> Options {
    Options {
        broker: broker.clone(),
        client_id: id.into(),
        will: None,
        resume: None,
        heartbeat: Duration::ZERO,
    }
}

async fn next(connection: &mut Connection) -> Event {
    timeout(Duration::from_secs(60), connection.next()).await.expect("no event came")
}

async fn outage(connection: &mut Connection) -> Outage {
    match next(connection).await {
        Event::Offline(outage) => outage,
        other => panic!("{other:?}"),
    }
}

async fn online(options: Options, filters: &[&str]) -> Connection {
    let mut connection = Connection::new(options);
    connection.subscribe(filters.iter().copied());
    assert_eq!(next(&mut connection).await, Event::Online);
    connection
}

/// Publishes from another client, and waits until the broker has it all.
async fn publish(broker: &Broker, messages: &[Message]) {
    let mut publisher = online(options(broker, "publisher"), &[]).await;
    for message in messages {
        publisher.publish(message, Some(0)).unwrap();
        assert_eq!(next(&mut publisher).await, Event::Confirmed(0));
    }
    publisher.close().await;
}

async fn messages(connection: &mut Connection, count: usize) -> Vec<Message> {
    let mut messages = Vec::new();
    while messages.len() < count {
        match next(connection).await {
            Event::Message(message) => messages.push(message),
            event => assert!(matches!(event, Event::Online | Event::Offline(_)), "{event:?}"),
        }
    }
    messages
}

fn on(topics: &[&str]) -> Vec<Message> {
    topics.iter().map(|topic| Message::new(*topic, "1")).collect()
}

fn embedded(users: &[(&str, &str)]) -> EmbeddedBroker {
    let users =
        users.iter().map(|&(user, password)| (user.into(), Secret::new(password))).collect();
    let settings = Embedded { listen: "127.0.0.1:0".parse().unwrap(), users };
    let broker = EmbeddedBroker::start(&settings).unwrap();
    broker.open();
    broker
}

async fn on_both_brokers(test: impl AsyncFn(Broker)) {
    let (mosquitto, embedded) = (open_mosquitto(), embedded(&[]));
    test(broker_at(&mosquitto, "mqtt", "")).await;
    test(embedded.broker()).await;
}

#[tokio::test]
async fn overlapping_filters_do_not_double_a_message() {
    on_both_brokers(async |broker| {
        let filters = ["é/+/c", "é/b/+", "é/b/c", "end"];
        let mut node = online(options(&broker, "node"), &filters).await;
        let sent = on(&["é/b/c", "é/x/c", "end"]);
        publish(&broker, &sent).await;
        assert_eq!(messages(&mut node, 3).await, sent);
    })
    .await;
}

#[tokio::test]
async fn subscriptions_change_while_connected() {
    on_both_brokers(async |broker| {
        let mut node = online(options(&broker, "node"), &["old", "kept"]).await;
        node.subscribe(["kept", "new/#"]);
        node.publish(&Message::new("after", ""), Some(1)).unwrap();
        assert_eq!(next(&mut node).await, Event::Confirmed(1));
        publish(&broker, &on(&["old", "kept", "new/a"])).await;
        assert_eq!(messages(&mut node, 2).await, on(&["kept", "new/a"]));
    })
    .await;
}

#[tokio::test]
async fn publishing_stops_at_a_full_window_and_all_is_confirmed_in_order_despite_cancelling() {
    on_both_brokers(async |broker| {
        let mut node = online(options(&broker, "node"), &[]).await;
        let message = Message::new("t", "1");
        let tokens = 0..MAX_UNCONFIRMED as u64;
        tokens.clone().for_each(|token| node.publish(&message, Some(token)).unwrap());
        assert_eq!(node.publish(&message, None), Err(PublishError::Full));
        for token in tokens {
            let event = match node.next().now_or_never() {
                Some(event) => event,
                None => next(&mut node).await,
            };
            assert_eq!(event, Event::Confirmed(token));
        }
        assert!(node.has_room());
    })
    .await;
}

#[tokio::test]
async fn a_mebibyte_goes_through_and_what_would_break_the_connection_is_refused() {
    on_both_brokers(async |broker| {
        let mut node = online(options(&broker, "node"), &["big"]).await;
        let over = Message::new("big", vec![7; MAX_PAYLOAD + 1]);
        node.publish(&over, Some(1)).unwrap();
        assert_eq!((next(&mut node).await, node.oversize()), (Event::Confirmed(1), 1));
        for topic in ["", "a/#", "a\0"] {
            assert!(matches!(node.publish(&on(&[topic])[0], None), Err(PublishError::Topic(_))));
        }
        let largest = Message::new("big", vec![7; MAX_PAYLOAD]);
        node.publish(&largest, None).unwrap();
        assert!(messages(&mut node, 1).await == [largest]);
    })
    .await;
}

#[tokio::test]
async fn an_oversize_retained_message_is_passed_over_and_the_connection_stands() {
    let mosquitto = open_mosquitto();
    let broker = broker_at(&mosquitto, "mqtt", "");
    for (bytes, qos) in [(MAX_PAYLOAD + 1, "1"), (5 << 20, "1"), (3 << 20, "0")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(bytes as u64).unwrap();
        let mut command = std::process::Command::new("mosquitto_pub");
        command.args(["-h", "127.0.0.1", "-p", &mosquitto.port.to_string(), "-q", qos, "-r"]);
        assert!(command.args(["-t", qos, "-f"]).arg(file.path()).status().unwrap().success());

        let mut node = online(options(&broker, "node"), &[qos]).await;
        assert_eq!(next(&mut node).await, Event::Oversize { topic: qos.into(), bytes });
        publish(&broker, &on(&[qos])).await;
        assert_eq!(next(&mut node).await, Event::Message(Message::new(qos, "1")));
    }
}

#[tokio::test]
async fn the_embedded_broker_keeps_sensors_waiting_until_the_gateway_has_subscribed() {
    let settings = Embedded { listen: "127.0.0.1:0".parse().unwrap(), ..Embedded::default() };
    let embedded = EmbeddedBroker::start(&settings).unwrap();
    let anonymous = Broker { login: None, ..embedded.broker() };
    let sent = on(&["t"]);
    let gateway = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let mut node = online(options(&embedded.broker(), "node"), &["t"]).await;
        embedded.open();
        messages(&mut node, 1).await
    };
    assert_eq!(tokio::join!(publish(&anonymous, &sent), gateway).1, sent);
}

#[tokio::test]
async fn a_network_that_cuts_a_large_message_short_again_and_again_does_not_get_it_dropped() {
    use tokio::io::{AsyncReadExt, copy};
    use tokio::net::{TcpListener, TcpStream};
    let mosquitto = open_mosquitto();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, far) = (listener.local_addr().unwrap().port(), mosquitto.port);
    tokio::spawn(async move {
        for most in [1000; 7].into_iter().chain(std::iter::repeat(u64::MAX)) {
            let (from_node, mut to_node) = listener.accept().await.unwrap().0.into_split();
            let broker = TcpStream::connect(("127.0.0.1", far)).await.unwrap();
            let ((mut from_broker, mut to_broker), mut some) =
                (broker.into_split(), from_node.take(most));
            tokio::select! {
                _ = copy(&mut some, &mut to_broker) => {}
                _ = copy(&mut from_broker, &mut to_node) => {}
            }
        }
    });
    let broker = Broker { port, ..broker_at(&mosquitto, "mqtt", "") };
    let mut node = Connection::new(options(&broker, "node"));
    node.subscribe(["t"]);
    let (large, mut attempts) = (Message::new("t", vec![7; 5000]), 0);
    loop {
        match next(&mut node).await {
            Event::Online => attempts += u32::from(node.publish(&large, None).is_ok()),
            Event::Message(message) => break assert_eq!(message, large),
            _ => {}
        }
    }
    assert_eq!((attempts, node.oversize()), (5, 0));
}

#[tokio::test]
async fn after_a_broker_restart_it_subscribes_again_and_forgets_what_was_unconfirmed() {
    let mut mosquitto = open_mosquitto();
    let mut node = online(options(&broker_at(&mosquitto, "mqtt", ""), "node"), &["t"]).await;
    mosquitto.kill();
    node.publish(&Message::new("t", "lost"), Some(1)).unwrap();
    assert_eq!(outage(&mut node).await, Outage::closed());
    assert_eq!(node.publish(&Message::new("t", ""), None), Err(PublishError::Offline));
    assert!(outage(&mut node).await.reason.starts_with("nothing is listening"));

    mosquitto.start();
    assert_eq!(next(&mut node).await, Event::Online);
    node.publish(&Message::new("t", "again"), None).unwrap();
    assert_eq!(next(&mut node).await, Event::Message(Message::new("t", "again")));
}

#[tokio::test]
async fn messages_sent_while_it_was_cut_off_come_when_it_is_back() {
    on_both_brokers(async |broker| {
        let mut node = online(options(&broker, "node"), &["t/+"]).await;
        // Another client with its id cuts it off.
        let usurper = Options { resume: Some(Vec::new()), ..options(&broker, "node") };
        online(usurper, &[]).await.close().await;
        let sent = on(&["t/1", "t/2", "t/3"]);
        publish(&broker, &sent).await;
        assert_eq!(messages(&mut node, 3).await, sent);
    })
    .await;
}

#[tokio::test]
async fn a_new_run_resumes_a_session_that_it_knows_and_ends_one_that_it_does_not() {
    on_both_brokers(async |broker| {
        online(options(&broker, "node"), &["a/#"]).await.close().await;
        publish(&broker, &on(&["a/kept"])).await;
        let mut node = Connection::new(Options {
            resume: Some(vec!["a/#".into()]),
            ..options(&broker, "node")
        });
        node.subscribe(["a/+"]);
        let first = [next(&mut node).await, next(&mut node).await];
        assert!(first.contains(&Event::Message(Message::new("a/kept", "1"))), "{first:?}");
        publish(&broker, &on(&["a/b/retired", "a/1", "a/2"])).await;
        assert_eq!(messages(&mut node, 2).await, on(&["a/1", "a/2"]));
        node.close().await;

        let mut node = online(options(&broker, "node"), &["b"]).await;
        publish(&broker, &on(&["a/forgotten", "b"])).await;
        assert_eq!(messages(&mut node, 1).await, on(&["b"]));
    })
    .await;
}

#[tokio::test]
async fn the_will_is_published_after_a_crash_and_last_of_all_on_closing() {
    on_both_brokers(async |broker| {
        let mut watcher = online(options(&broker, "watcher"), &["#"]).await;
        let will = Message::new("status", "offline");
        let node = || online(Options { will: Some(will.clone()), ..options(&broker, "node") }, &[]);
        let mut closing = node().await;
        closing.publish(&Message::new("result", "1"), Some(9)).unwrap();
        assert_eq!(closing.close().await, [Event::Confirmed(9)]);
        assert_eq!(messages(&mut watcher, 2).await, [Message::new("result", "1"), will.clone()]);
        drop(node().await);
        assert_eq!(messages(&mut watcher, 1).await[0], will);
    })
    .await;
}

#[tokio::test]
async fn a_password_is_checked() {
    let mosquitto =
        Mosquitto::with("password_file users", &["mosquitto_passwd -c -b users pi right"]);
    let embedded = embedded(&[("pi", "right")]);
    online(options(&embedded.broker(), "own"), &["t"]).await;
    for broker in [broker_at(&mosquitto, "mqtt", ""), embedded.broker()] {
        let with = |password: Option<&str>| {
            let login = password.map(|p| Login { user: "pi".into(), password: Secret::new(p) });
            options(&Broker { login, ..broker.clone() }, "node")
        };
        for wrong in [None, Some("wrong")] {
            let outage = outage(&mut Connection::new(with(wrong))).await;
            assert_eq!(outage.hint, "check `user` and `password`", "{outage}");
        }
        online(with(Some("right")), &["t"]).await;
    }
}

#[tokio::test]
async fn tls_checks_both_sides_and_says_which_setting_is_missing() {
    let make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
                -addext subjectAltName=IP:127.0.0.1";
    let mosquitto = Mosquitto::with(
        "allow_anonymous true\nrequire_certificate true\n\
         cafile ca.pem\ncertfile broker.pem\nkeyfile broker.key",
        &[
            &format!("{make} -subj /CN=ca -out ca.pem -keyout ca.key"),
            &format!("{make} -subj /CN=broker -out broker.pem -keyout broker.key {leaf}"),
            &format!("{make} -subj /CN=node -out node.pem -keyout node.key {leaf}"),
        ],
    );
    for (scheme, keys, hint) in [
        ("mqtts", "", "tls.ca"),
        ("mqtts", "tls: {ca: ca.pem}", "tls.certificate"),
        ("mqtt", "", "mqtts"),
    ] {
        let outage =
            outage(&mut Connection::new(options(&broker_at(&mosquitto, scheme, keys), "n"))).await;
        assert!(outage.hint.contains(hint), "{outage}");
    }
    let broker =
        broker_at(&mosquitto, "mqtts", "tls: {ca: ca.pem, certificate: node.pem, key: node.key}");
    let mut node = online(options(&broker, "node"), &["t"]).await;
    let message = Message::new("t", vec![1; MAX_PAYLOAD]);
    node.publish(&message, None).unwrap();
    assert!(messages(&mut node, 1).await == [message]);
}

#[tokio::test]
async fn a_self_signed_or_version_1_certificate_gets_a_hint_that_works() {
    let key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=broker";
    let own = format!("openssl req -x509 {key} -keyout broker.key -out broker.pem");
    let mended =
        format!("{own} -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1");
    let request = format!("openssl req {key} -keyout broker.key -out broker.csr");
    let first_version = "openssl x509 -req -in broker.csr -key broker.key -out broker.pem";
    let settings = "allow_anonymous true\ncertfile broker.pem\nkeyfile broker.key";
    for (commands, hint) in [
        (vec![&*own], Some("CA:FALSE")),
        (vec![&*request, first_version], Some("subjectAltName")),
        (vec![&*mended], None),
    ] {
        let mosquitto = Mosquitto::with(settings, &commands);
        let options = options(&broker_at(&mosquitto, "mqtts", "tls: {ca: broker.pem}"), "n");
        match (next(&mut Connection::new(options)).await, hint) {
            (Event::Offline(outage), Some(hint)) => assert!(outage.hint.contains(hint), "{outage}"),
            outcome => assert_eq!(outcome, (Event::Online, None)),
        }
    }
}

#[tokio::test]
async fn attempts_slow_down_against_a_server_that_hangs_up() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let broker = Broker { host: "127.0.0.1".into(), port, tls: None, login: None };
    let mut node = Connection::new(options(&broker, "node"));
    let (start, mut attempts, mut events) = (std::time::Instant::now(), 0, Vec::new());
    while attempts < 5 {
        tokio::select! {
            _ = listener.accept() => attempts += 1,
            event = next(&mut node) => events.push(event),
        }
    }
    assert!(start.elapsed() >= Duration::from_millis(50 + 100 + 200 + 400));
    assert_eq!(events, [Event::Offline(Outage::closed())]);
}

#[tokio::test]
async fn the_embedded_broker_carries_other_clients_versions_and_qualities_of_service() {
    let embedded = embedded(&[]);
    let mut node = online(options(&embedded.broker(), "node"), &["t"]).await;
    for (version, qos) in [("311", "0"), ("311", "2"), ("5", "1"), ("5", "2")] {
        let mut command = std::process::Command::new("mosquitto_pub");
        command.args(["-h", "127.0.0.1", "-p", &embedded.address.port().to_string()]);
        command.args(["-V", version, "-q", qos, "-t", "t", "-m", qos]);
        assert!(command.status().unwrap().success());
        assert_eq!(next(&mut node).await, Event::Message(Message::new("t", qos)));
    }
}

#[test]
fn the_embedded_broker_refuses_what_the_manual_says_it_does() {
    let embedded = embedded(&[]);
    for (flags, is_taken) in [(["-i", "a:b"], true), (["-i", "a/b"], false), (["-V", "31"], false)]
    {
        let mut command = std::process::Command::new("mosquitto_pub");
        command.args(["-h", "127.0.0.1", "-p", &embedded.address.port().to_string()]);
        let output = command.args(flags).args(["-t", "t", "-m", "1"]).output().unwrap();
        assert_eq!(output.status.success(), is_taken, "{flags:?}");
    }
}

#[test]
fn the_embedded_broker_says_when_its_port_is_taken() {
    let first = embedded(&[]);
    let settings = Embedded { listen: first.address, ..Embedded::default() };
    assert!(matches!(EmbeddedBroker::start(&settings), Err(StartError::Taken(_))));
    drop(first);
    assert_eq!(EmbeddedBroker::start(&settings).unwrap().address, settings.listen);
}
