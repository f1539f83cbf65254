//! An adaptive query at one gateway sets the pace of sensors two links away.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use isotherm_hardware::simulation::{Chip, Simulation};
use isotherm_node::api::Request;
use isotherm_node::manifest::{Manifest, Source};
use isotherm_node::{Node as InProcess, Options};
use tempfile::TempDir;

use super::{Chain, reaches, sensors, uplink};
use crate::binary::Run;
use crate::gateway::harness::{Mosquitto, Node, Repeating, wait_until};

const HOT: &str = "DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 3 s SAMPLING ADAPTIVE";

/// A gateway whose chip `probe` may be read every 100, 400 or 1,600 ms. No query reads the chip
/// `metronome`, so it keeps to 100 ms, and measures time as the sampler gets it on a busy machine.
struct Shed {
    probe: Chip,
    metronome: Chip,
    is_hot: Arc<AtomicBool>,
    _gateway: InProcess,
    _folder: TempDir,
}

impl Shed {
    fn start(broker: &Mosquitto) -> Self {
        let yaml = format!(
            "node: shed
broker: {}
uplink: {{node: orchard}}
sensors:
  - {{id: probe, driver: sht3x, i2c: {{bus: 1, address: 0x44}}, fastest: 100ms, every: 400ms, slowest: 1600ms}}
  - {{id: metronome, driver: sht3x, i2c: {{bus: 2, address: 0x44}}, every: 100ms}}",
            broker.url()
        );
        let (folder, simulation) = (TempDir::new().unwrap(), Simulation::new());
        let manifest = Manifest::parse(&yaml, folder.path()).unwrap();
        let is_hot = Arc::new(AtomicBool::new(false));
        let [probe, metronome] = [0, 1].map(|index| {
            let Source::Driver(driven) = &manifest.sensors[index].source else { unreachable!() };
            let is_hot = is_hot.clone();
            let celsius = move |_| if is_hot.load(Ordering::SeqCst) { 50.0 } else { 20.0 };
            simulation.attach(&driven.wiring, "sht3x", celsius).unwrap()
        });
        let options = Options { buses: simulation.buses(), ..Options::new(&folder) };
        let gateway = InProcess::start(manifest, options).unwrap();
        Self { probe, metronome, is_hot, _gateway: gateway, _folder: folder }
    }

    /// Waits until the probe is read about once in so many beats of the metronome.
    #[track_caller]
    fn settles_at(&self, beats: f64) {
        wait_until(&format!("a read every {beats} beats"), || {
            let beats_after = |reads| {
                let awaited = self.probe.reads() + reads;
                wait_until("the probe to be read", || self.probe.reads() >= awaited);
                self.metronome.reads()
            };
            let reads = if beats < 10.0 { 4 } else { 1 };
            let (start, end) = (beats_after(1), beats_after(reads));
            (0.7..1.4).contains(&((end - start) as f64 / reads as f64 / beats))
        });
    }
}

#[test]
fn a_far_chip_is_read_more_often_under_a_hot_spot_and_as_usual_once_the_query_or_link_goes() {
    let broker = Mosquitto::new();
    let [mut barn, mut orchard] = [("barn", ""), ("orchard", &uplink("barn"))]
        .map(|(name, yaml)| Node::new(name, &broker.url(), yaml));
    barn.start();
    orchard.start();
    let shed = Shed::start(&broker);
    reaches(&barn, &["barn", "orchard", "shed"]);
    let sql = HOT.replace("WINDOW", "AND sensor = 'probe' WINDOW");
    shed.settles_at(4.0);

    barn.add("hot", &sql);
    shed.settles_at(16.0);
    shed.is_hot.store(true, Ordering::SeqCst);
    shed.settles_at(1.0);
    shed.is_hot.store(false, Ordering::SeqCst);
    shed.settles_at(16.0);

    barn.cli(&["query", "remove", "hot"]).ok();
    shed.settles_at(4.0);
    shed.is_hot.store(true, Ordering::SeqCst);
    barn.add("hot", &sql);
    shed.settles_at(1.0);
    barn.kill();
    shed.settles_at(4.0);
}

#[test]
fn an_idle_mqtt_sensor_is_thinned_at_its_own_gateway_unless_an_exact_query_reads_it() {
    let chain = Chain::start(["", "", &sensors(&[("a", "temperature")])]);
    let field = chain.field.clone();
    let _sensor = Repeating::every(Duration::from_millis(20), move |_| field.sense("a", 20.0));
    let counts = || {
        let status = chain.shed.status();
        (status.readings, status.dropped["thinned"])
    };
    // How many of the next 20 readings are thinned.
    let thinned = || {
        let (taken, thinned) = counts();
        wait_until("20 readings", || counts().0 + counts().1 >= taken + thinned + 20);
        counts().1 - thinned
    };
    chain.barn.add("hot", HOT);
    wait_until("thinning", || thinned() >= 18);
    chain.orchard.add("log", "SELECT * FROM temperature");
    wait_until("every reading", || thinned() == 0);
    chain.orchard.client().call(&Request::RemoveQuery { name: "log".into() }).unwrap();
    wait_until("thinning again", || thinned() >= 18);
}
