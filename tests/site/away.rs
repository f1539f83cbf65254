//! Changes that are left for a gateway that is away.

use isotherm_node::api::{PendingChange, PendingState, Request};

use super::tap::Tap;
use super::{Chain, SPOTS, reaches, uplink};
use crate::binary::Run;
use crate::gateway::harness::{Node, wait_for, wait_until};

const WIND: &str = "SELECT * FROM wind";

fn leave(chain: &Chain, args: &[&str]) {
    let said = chain.at_shed(&[args, &["--when-online"]].concat()).ok();
    assert!(said.contains("until `shed` is back"), "{said}");
}

fn pending(gateway: &Node) -> Vec<PendingChange> {
    gateway.ask(Request::Pending)
}

/// How each change has ended, once all have.
#[track_caller]
fn endings(gateway: &Node) -> Vec<PendingState> {
    wait_for("all changes to end", || {
        pending(gateway).iter().map(|it| it.state.has_ended().then_some(it.state)).collect()
    })
}

#[test]
fn changes_get_there_once_and_in_order_though_the_links_are_never_up_together() {
    use PendingState::*;
    let mut chain = Chain::start(["", "", "probation: 1s"]);
    chain.shed.stop();
    reaches(&chain.barn, &["barn", "orchard"]);
    assert_eq!(chain.at_shed(&["query", "add", "spots", SPOTS]).run().code, Some(1));
    assert!(
        chain.at_shed(&["query", "add", "x", "SELEC", "--when-online"]).refused().contains("SELEC")
    );

    let lift = chain.barn.variant("calibrate", "1.0.0", &[("name: calibrate", "name: lift")]);
    let manifest = chain
        .shed_manifest(&format!("{}probation: 1s\nqueries: {{wind: {WIND}}}", uplink("orchard")));
    leave(&chain, &["query", "add", "spots", SPOTS]);
    leave(&chain, &["query", "swap", "spots", "SIMILARITY distance(epsilon = 3)"]);
    leave(&chain, &["bundle", "install", &lift]);
    leave(&chain, &["query", "remove", "absent"]);
    leave(&chain, &["query", "remove", "spots"]);
    leave(&chain, &["apply", &manifest]);
    wait_until("the orchard to hold them", || pending(&chain.orchard).len() == 6);
    let unwanted = pending(&chain.barn).remove(4).id;
    chain.cli(&["node", "pending", "--cancel", &unwanted]).ok();
    wait_until("it to be called back", || pending(&chain.barn)[4].state == Cancelled);

    chain.barn.kill();
    chain.orchard.kill();
    chain.orchard.start();
    chain.shed.start();
    let expected = [Made, Made, Made, Refused, Cancelled, Made];
    assert_eq!(endings(&chain.orchard), expected);
    assert_eq!(chain.shed.query_names(), ["spots", "wind"]);
    assert!(chain.shed.explain("spots").sql.contains("epsilon = 3"));
    assert!(chain.shed.bundle("lift", "1.0.0").is_some());

    chain.barn.start();
    assert_eq!(endings(&chain.barn), expected);
    let table = chain.cli(&["node", "pending"]).ok();
    assert!(
        table.contains("there is no query \"absent\"") && table.contains("install `lift@1.0.0`"),
        "{table}"
    );
    chain.is_whole();
    assert!(chain.at_shed(&["query", "remove", "wind", "--when-online"]).ok().contains("removed"));
}

#[test]
fn a_change_that_has_waited_undoes_no_later_one_and_cannot_be_replayed() {
    use PendingState::*;
    let mut chain = Chain::start(["", "", &format!("queries: {{a: {WIND}, b: {WIND}}}")]);
    chain.orchard.stop();
    reaches(&chain.barn, &["barn"]);
    let tap = Tap::new(&chain.barn, |_| super::tap::Fate::Passes);
    for name in ["a", "b"] {
        tap.divert(chain.at_shed(&["query", "remove", name, "--when-online"])).ok();
    }
    chain.shed.cli(&["query", "edit", "a", "SELECT * FROM rain"]).ok();
    chain.orchard.start();
    assert_eq!(endings(&chain.barn), [Refused, Made]);
    assert!(pending(&chain.barn)[0].detail.contains("a later change to query `a`"));

    chain.shed.add("b", WIND);
    for gateway in [&mut chain.barn, &mut chain.orchard, &mut chain.shed] {
        gateway.stop();
        std::fs::remove_dir_all(gateway.path("state/pending")).ok();
        gateway.start();
    }
    chain.is_whole();
    let change = tap.seen("remove query `b`").remove(0);
    chain.barn.client().call(&Request::Leave { change }).unwrap();
    endings(&chain.barn);
    assert_eq!(chain.shed.query_names(), ["a", "b"]);
}
