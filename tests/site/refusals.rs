//! What a gateway will not do for someone far away.

use isotherm_node::api::{Packed, Request};

use super::tap::{Fate, Tap};
use super::{Chain, Operator, complains, uplink};
use crate::binary::Run;
use crate::gateway::harness::Node;

const ADD: [&str; 4] = ["query", "add", "log", "SELECT * FROM temperature"];

#[test]
fn without_a_trusted_key_not_even_a_look_is_allowed() {
    let mut chain = Chain::start(["", "", ""]);
    let stranger = Operator::new();
    for command in [&["status"][..], &ADD] {
        let args = [command, &["--node", "shed"]].concat();
        assert!(chain.barn.cli(&args).env_remove("ISOTHERM_KEY").refused().contains("--key"));
        assert!(stranger.cli(&chain.barn, &args).refused().contains("does not trust the key"));
    }
    complains(&chain.shed, &["a command from afar was refused", "does not trust"]);

    chain.shed.reload(&uplink("orchard"));
    for command in [&["status"][..], &ADD] {
        assert!(chain.at_shed(command).refused().contains("remote management is off on `shed`"));
    }
    assert!(chain.shed.query_names().is_empty());
    assert_eq!(chain.shed.status().dropped["remote_refused"], 4);
}

#[test]
fn a_command_that_is_sent_again_or_elsewhere_does_nothing_even_after_a_restart() {
    let mut chain = Chain::start(["", "", ""]);
    let tap = Tap::new(&chain.barn, |_| Fate::Passes);
    tap.divert(chain.at_shed(&ADD)).ok();
    chain.at_shed(&["query", "remove", "log"]).ok();
    let envelope = tap.seen("add_query").remove(0);
    let resend = |chain: &Chain, node: &str, envelope: &Packed| {
        let relay = Request::Relay { node: node.into(), envelope: envelope.clone() };
        chain.barn.client().call(&relay).unwrap();
        assert!(chain.shed.query_names().is_empty() && chain.orchard.query_names().is_empty());
    };

    resend(&chain, "shed", &envelope);
    complains(&chain.shed, &["a replay"]);
    resend(&chain, "orchard", &envelope);
    complains(&chain.orchard, &["is for \"shed\""]);
    resend(&chain, "shed", &Packed(envelope.0.slice(..100)));
    complains(&chain.shed, &["cannot be read"]);
    for end in [Node::stop, Node::kill] {
        end(&mut chain.shed);
        chain.shed.start();
        chain.is_whole();
        resend(&chain, "shed", &envelope);
        complains(&chain.shed, &["from before a restart"]);
    }
}

#[test]
fn a_bundle_from_afar_needs_a_trusted_signature_of_its_own() {
    let (chain, stranger) = (Chain::start(["", "", ""]), Operator::new());
    let folder = chain.barn.variant("calibrate", "1.0.0", &[("name: calibrate", "name: lift")]);
    chain.barn.cli(&["bundle", "pack", &folder, "--output", "lift.bundle"]).ok();
    let sign = |signer: &Operator| {
        chain.barn.cli(&["bundle", "sign", "lift.bundle", "--key"]).arg(signer.file("key")).ok();
    };
    let send = |verb| chain.at_shed(&["bundle", verb, "lift.bundle"]);
    for verb in ["install", "update"] {
        assert!(send(verb).refused().contains("is not signed"));
    }
    sign(&stranger);
    assert!(send("install").refused().contains("is signed by"));
    assert_eq!(chain.shed.bundle("lift", "1.0.0"), None);
    sign(&chain.operator);
    send("install").ok();
    assert!(chain.shed.bundle("lift", "1.0.0").is_some());
}
