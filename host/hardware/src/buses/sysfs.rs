//! The devices that Linux shows as files: 1-Wire thermometers and the processor's own.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex};

use isotherm_bundles::driver::{Cause, Device, Fault};
use isotherm_core::{Span, Time};

use super::Buses;
use crate::{W1Wiring, lock};

pub(crate) const W1_DEVICES: &str = "bus/w1/devices";
/// In a master's folder.
pub(crate) const W1_BULK_READ: &str = "therm_bulk_read";
pub(crate) const THERMAL_ZONE: &str = "class/thermal/thermal_zone0/temp";
/// How long a bulk conversion serves. Fetching the results of 64 probes takes about half of it.
const FRESH: Span = Span::from_secs(2);

/// When the latest bulk conversion ended, and the probes that have had their result of it.
pub(super) type Conversion = Mutex<Option<(Time, BTreeSet<W1Wiring>)>>;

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
        if let Some((ended, served)) = &mut *conversion
            && self.clock().now() < *ended + FRESH
            && served.insert(probe.clone())
        {
            return;
        }
        for master in names.iter().filter(|name| name.starts_with("w1_bus_master")) {
            let trigger = format!("{W1_DEVICES}/{master}/{W1_BULK_READ}");
            if let Err(error) = self.board().write(&trigger, "trigger\n")
                && conversion.is_none()
            {
                tracing::warn!("cannot write /sys/{trigger} ({error}), so probes convert in turn");
            }
        }
        *conversion = Some((self.clock().now(), BTreeSet::from([probe.clone()])));
    }
}
