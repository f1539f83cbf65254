//! The real driver bundles on simulated buses. All but `threads` run in virtual time.

mod faults;
mod grants;
mod modbus;
mod starts;
mod threads;
mod timing;
mod updates;
mod vectors;

use std::path::Path;
use std::sync::{LazyLock, Mutex};

use isotherm_bundles::{Bundle, Capability, Kind, Registry};
use isotherm_core::Time;
use isotherm_core::query::{Argument, Call, Literal};

use super::shared::Orders;
use super::*;
use crate::clock::Clock;
use crate::simulation::{BusState, Chip, Simulation, Trouble};
use crate::{Cause, Fault, GpioWiring, I2cWiring, Mux, Pull};

const SECOND: Span = Span::from_secs(1);

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(None));
static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let rogue = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/rogue-driver");
    let mut registry = Registry::standard();
    registry.install(Bundle::open(&rogue).unwrap(), &[Capability::I2c, Capability::Gpio]).unwrap();
    registry
});

fn driver(name: &str) -> Binding {
    driver_with(name, &[])
}

fn driver_with(name: &str, arguments: &[(&str, Literal)]) -> Binding {
    let argument = |(name, value): &(&str, Literal)| Argument {
        name: name.to_string(),
        value: value.clone(),
        place: 0..0,
    };
    let arguments = arguments.iter().map(argument).collect();
    REGISTRY
        .bind(&Call { name: name.into(), pin: None, arguments, place: 0..0 }, Kind::Driver)
        .unwrap()
}

/// A driver that reads 1 for `after` samples, and then does the deed.
fn rogue(deed: &str, n: u32, after: u32) -> Binding {
    let (deed, number) = (Literal::Text(deed.into()), |n: u32| Literal::Number(n.into()));
    driver_with("rogue-driver", &[("deed", deed), ("n", number(n)), ("after", number(after))])
}

fn i2c(address: u8) -> Wiring {
    Wiring::I2c(I2cWiring { bus: 1, address, mux: None })
}

/// The `n`th channel of a row of multiplexers.
fn muxed(address: u8, n: u8) -> Wiring {
    let mux = Some(Mux { address: 0x70 + n / 8, channel: n % 8 });
    Wiring::I2c(I2cWiring { bus: 1, address, mux })
}

fn probe(n: u8) -> Wiring {
    Wiring::W1(format!("28-{n:012x}").parse().unwrap())
}

fn pin(pin: u8) -> Wiring {
    Wiring::Gpio(GpioWiring { pin, pull: Pull::Up })
}

fn usual_wiring(name: &str) -> Wiring {
    match name {
        "amg8833" => i2c(0x69),
        "bme280" | "bmp280" => i2c(0x76),
        "cpu-thermal" => Wiring::None,
        "ds18b20" => probe(1),
        "mcp9808" => i2c(0x18),
        "mlx90614" => i2c(0x5a),
        "sht3x" => i2c(0x44),
        _ => i2c(0x48),
    }
}

/// One lane, with this test in the place of its thread. Its sensors are called 0, 1 and so on.
struct Rig {
    clock: Arc<Mutex<Time>>,
    simulation: Simulation,
    buses: Buses,
    lane: Lane,
    sensors: Vec<(Arc<Shared>, Device)>,
    /// Every event but samples.
    news: Vec<Event>,
}

impl Rig {
    fn new() -> Self {
        let clock = Arc::new(Mutex::new(Time::default()));
        let simulation = Simulation::with_clock(clock.clone());
        let (buses, (lane, sensors, news)) = (simulation.buses(), Default::default());
        Self { clock, simulation, buses, lane, sensors, news }
    }

    /// One chip with its own driver, sampled each second.
    fn with(name: &str, celsius: f64) -> (Self, Chip) {
        let (mut rig, wiring) = (Self::new(), usual_wiring(name));
        let chip = rig.attach(&wiring, name, celsius);
        rig.add(&wiring, &driver(&name.replace("bmp", "bme")));
        (rig, chip)
    }

    fn attach(&self, wiring: &Wiring, name: &str, celsius: f64) -> Chip {
        self.simulation.attach(wiring, name, move |_| celsius).unwrap()
    }

    fn add(&mut self, wiring: &Wiring, binding: &Binding) {
        let shared = Shared::new(self.sensors.len().to_string().into(), None, SECOND);
        self.sensors.push((Arc::new(shared), self.buses.device(wiring)));
        self.update(self.sensors.len() - 1, binding);
    }

    fn update(&mut self, sensor: usize, binding: &Binding) {
        let driver = SANDBOX.driver(binding, self.sensors[sensor].1.clone()).map_err(Into::into);
        self.order(sensor, |orders| orders.loaded = Some((binding.clone(), driver)));
    }

    fn order(&mut self, sensor: usize, change: impl FnOnce(&mut Orders)) {
        let (shared, _) = &self.sensors[sensor];
        change(&mut lock(&shared.orders));
        self.lane.obey(sensor as Serial, shared, self.clock.now());
    }

    /// Each batch of the next `span`, with the millisecond at which it was delivered.
    fn batches(&mut self, span: Span) -> Vec<(i64, Vec<Sample>)> {
        let (end, mut batches) = (self.clock.now() + span, Vec::new());
        while self.clock.now() < end {
            for event in self.lane.turn(&*self.clock) {
                match event {
                    Event::Samples(batch) => {
                        batches.push((self.clock.now().micros() / 1000, batch))
                    }
                    other => self.news.push(other),
                }
            }
            self.clock.sleep(self.lane.due().unwrap_or(end).min(end) - self.clock.now());
        }
        batches
    }

    fn samples(&mut self, seconds: i64) -> Vec<Sample> {
        self.batches(Span::from_secs(seconds)).into_iter().flat_map(|(_, batch)| batch).collect()
    }

    fn values(&mut self, seconds: i64) -> Vec<f64> {
        self.samples(seconds).iter().map(|sample| sample.value).collect()
    }

    fn health(&self, sensor: usize) -> Health {
        lock(&self.sensors[sensor].0.health).clone()
    }

    /// Why sensor 0 gives nothing for the next few seconds.
    #[track_caller]
    fn fault(&mut self) -> Fault {
        assert_eq!(self.values(3), [0.0; 0], "a fault became a reading");
        assert_eq!(self.health(0).state, State::Unhealthy);
        self.health(0).fault.unwrap()
    }

    fn declared(&self) -> &[Declared] {
        let declared = self.news.iter().rev().find_map(|event| match event {
            Event::Declared { sensors, .. } => Some(sensors),
            _ => None,
        });
        declared.unwrap()
    }
}
