//! The devices that Linux shows as files: 1-Wire thermometers and the processor's own.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;

use isotherm_bundles::driver::{Cause, Device, Fault};
use isotherm_core::{Span, Time};

use super::Buses;
use crate::{W1Wiring, lock};

pub(crate) const W1_DEVICES: &str = "bus/w1/devices";
/// In a master's folder.
pub(crate) const W1_BULK_READ: &str = "therm_bulk_read";
pub(crate) const W1_REMOVE: &str = "w1_master_remove";
/// Noise on the data wire makes the kernel list devices of this family.
pub(crate) const W1_PHANTOM_FAMILY: &str = "00";
pub(crate) const THERMAL_ZONE: &str = "class/thermal/thermal_zone0/temp";
/// How long a bulk conversion serves. Fetching the results of 64 probes takes about half of it.
const FRESH: Span = Span::from_secs(2);

/// The latest bulk conversion.
#[derive(Default)]
pub(super) struct Conversion {
    ended: Option<Time>,
    /// The probes that have had their result of it.
    served: BTreeSet<W1Wiring>,
    /// Why it failed, if it did.
    problem: Option<String>,
}

pub(super) fn w1_device(buses: Buses, probe: W1Wiring) -> Device {
    Device::W1(Arc::new(move || {
        let absent = |reason: &str| {
            let hint = "check its wires and the 4.7 kΩ pull-up; `isotherm sensor scan` lists ids";
            Fault::new(Cause::Absent, format!("{} {reason}", probe.id())).with_hint(hint)
        };
        let names = buses.w1_names()?;
        // Retries for a missing probe must not keep the others waiting for conversions.
        if !names.iter().any(|name| name == probe.id()) {
            return Err(absent("is not on the 1-Wire bus"));
        }
        buses.convert_for(&probe, &names);
        let file = buses.board().read(&format!("{W1_DEVICES}/{}/w1_slave", probe.id()));
        file.map_err(|error| absent(&format!("cannot be read ({error})")))
    }))
}

pub(super) fn thermal_device(buses: Buses) -> Device {
    Device::Thermal(Arc::new(move || {
        let text = buses.board().read(THERMAL_ZONE).map_err(|error| {
            Fault::new(Cause::NoBus, format!("/sys/{THERMAL_ZONE} cannot be read ({error})"))
                .with_hint("virtual machines and containers often have no thermometer")
        })?;
        let garbled =
            |_| Fault::new(Cause::Implausible, format!("/sys/{THERMAL_ZONE} is no number"));
        text.trim().parse().map_err(garbled)
    }))
}

impl Buses {
    /// The devices and masters of the 1-Wire bus.
    pub(crate) fn w1_names(&self) -> Result<Vec<String>, Fault> {
        self.board().list(W1_DEVICES).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Fault::new(Cause::NoBus, format!("/sys/{W1_DEVICES} does not exist"))
                    .with_hint("1-Wire is off: enable it in raspi-config")
            }
            _ => Fault::new(Cause::NoBus, format!("/sys/{W1_DEVICES} cannot be read ({error})")),
        })
    }

    /// Has all probes convert at once, unless they just have and this one's result is still unread.
    fn convert_for(&self, probe: &W1Wiring, names: &[String]) {
        let mut conversion = lock(&self.0.conversion);
        if conversion.ended.is_some_and(|ended| self.clock().now() < ended + FRESH)
            && conversion.served.insert(probe.clone())
        {
            return;
        }
        let masters = names.iter().filter(|name| name.starts_with("w1_bus_master"));
        let problem =
            Vec::from_iter(masters.filter_map(|it| self.convert_all(it, names).err())).pop();
        if let Some(problem) = problem.as_ref().filter(|_| conversion.problem.is_none()) {
            tracing::warn!("1-Wire probes convert in turn, which is slow, because {problem}");
        }
        let (ended, served) = (Some(self.clock().now()), BTreeSet::from([probe.clone()]));
        *conversion = Conversion { ended, served, problem };
    }

    /// While a device without a driver is listed, the kernel takes the trigger but does nothing.
    fn convert_all(&self, master: &str, names: &[String]) -> Result<(), String> {
        let (board, file) = (self.board(), |name| format!("{W1_DEVICES}/{master}/{name}"));
        let is_phantom = |name: &&String| name.starts_with(W1_PHANTOM_FAMILY);
        for phantom in names.iter().filter(is_phantom) {
            board.write(&file(W1_REMOVE), phantom).ok();
        }
        let trigger = file(W1_BULK_READ);
        let written = board.write(&trigger, "trigger\n");
        written.map_err(|error| format!("/sys/{trigger} cannot be written ({error})"))?;
        if !board.read(&trigger).is_ok_and(|waiting| waiting.trim() == "0") {
            return Ok(());
        }
        Err(match names.iter().find(is_phantom) {
            Some(phantom) => format!(
                "the kernel lists the phantom device {phantom}; check the data wire and its \
                 pull-up, or let the gateway write /sys/{}",
                file(W1_REMOVE)
            ),
            None => format!("a device on {master} is no thermometer; give it a bus of its own"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Wiring;
    use crate::simulation::Simulation;

    #[test]
    fn a_phantom_is_removed_and_another_device_that_stops_bulk_conversions_is_noticed() {
        for (stranger, is_in_bulk) in [("00-800000000000", true), ("01-0000000000aa", false)] {
            let clock = Arc::new(std::sync::Mutex::new(Time::default()));
            let simulation = Simulation::with_clock(clock.clone());
            let probes =
                ["28-000000000001", "28-000000000002", stranger].map(|it| it.parse().unwrap());
            for probe in &probes {
                simulation
                    .attach(&Wiring::W1(W1Wiring::clone(probe)), "ds18b20", |_| 20.0)
                    .unwrap();
            }
            let buses = simulation.buses();
            for probe in &probes[..2] {
                let Device::W1(read) = w1_device(buses.clone(), probe.clone()) else { panic!() };
                assert!(read().unwrap().contains("t=20000"));
            }
            let taken = *lock(&clock) - Time::default();
            assert_eq!(taken, Span::from_millis(if is_in_bulk { 750 } else { 1500 }));
            assert_eq!(lock(&buses.0.conversion).problem.is_none(), is_in_bulk);
        }
    }
}
