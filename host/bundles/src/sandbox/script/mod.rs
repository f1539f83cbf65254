//! Script bundles. QuickJS runs them as a component, under the same limits as any other.
//!
//! The entries that use one operator or decoder share an instance of the engine, and each has its
//! own variables there. `script/prelude.js` is the other end of the calls that are made here.

mod engine;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use isotherm_core::Time;
use isotherm_core::service::{
    Cause, Decoder, Fault, Keys, Operator, Pass, Places, Readings, Samples, Service, Similarity,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tracing::Level;

pub(super) use self::engine::{Engine, engine};
use super::shared::{Share, Vacancy};
use super::{Sandbox, StartError, v1};
use crate::{Binding, Bundle, Kind, Value};

const NO_STATE: &str = "{}";
/// So many readings are measured in one call, which has one deadline.
const MEASURED_AT_ONCE: usize = 256;

/// A script, as one entry or one query runs it.
pub(super) struct Script {
    engine: Share<Engine>,
    binding: Binding,
    /// What `Date` shows.
    now: Time,
}

/// Scripts count in milliseconds.
fn millis(micros: i64) -> f64 {
    micros as f64 / 1000.0
}

impl Script {
    pub(super) fn start(sandbox: &Sandbox, binding: &Binding) -> Result<Self, StartError> {
        // A similarity is warmed off the data path, which must not wait for it.
        let is_shared = binding.bundle().manifest().kind != Kind::Similarity;
        let vacancy = if is_shared { sandbox.engines.of(binding.bundle()) } else { Arc::default() };
        Self::start_in(&vacancy, sandbox, binding)
    }

    fn start_in(
        vacancy: &Vacancy<Engine>,
        sandbox: &Sandbox,
        binding: &Binding,
    ) -> Result<Self, StartError> {
        let engine = vacancy.take(usize::MAX, || Engine::start(sandbox, binding))?;
        let now = jiff::Timestamp::now().into();
        let (script, bundle) = (Self { engine, binding: binding.clone(), now }, binding.bundle());
        match script.open(NO_STATE) {
            Ok(true) => Ok(script),
            Ok(false) => {
                let (manifest, (file, _)) =
                    (bundle.manifest(), bundle.script().unwrap_or_default());
                let function = manifest.kind.function().unwrap_or_default();
                let reason = format!(
                    "{file} has no function `{function}`, which each {} needs",
                    manifest.kind
                );
                Err(StartError::Invalid { bundle: bundle.build(), reason })
            }
            Err(Fault { bundle, cause: Cause::Exception(reason), .. }) => {
                Err(StartError::Refused { bundle, reason })
            }
            Err(fault) => Err(fault.into()),
        }
    }

    /// Checks its syntax, and that it has its kind's function. It may yet refuse its parameters.
    pub(super) fn verify(sandbox: &Sandbox, bundle: &Bundle) -> Result<(), StartError> {
        let has_all = bundle.manifest().parameters.values().all(|it| it.default.is_some());
        match Self::start_in(&Vacancy::default(), sandbox, &Binding::of_defaults(bundle)) {
            Err(StartError::Refused { .. }) if !has_all => Ok(()),
            started => started.map(drop),
        }
    }

    /// Runs the script from its first line, and says whether it has its kind's function.
    fn open(&self, state: &str) -> Result<bool, Fault> {
        let parameters = self.binding.values().iter().map(|(name, value)| {
            let value = match value {
                Value::Number(number) => json!(number),
                Value::Integer(integer) => json!(integer),
                Value::Flag(flag) => json!(flag),
                Value::Text(text) => json!(text),
                Value::Duration(span) => json!(millis(span.micros())),
            };
            (name.clone(), value)
        });
        let parameters = serde_json::Map::from_iter(parameters);
        self.call("open", &json!([parameters, state]).to_string(), None).map(|it| it.is_empty())
    }

    fn call(&self, name: &str, text: &str, bytes: Option<&[u8]>) -> Result<String, Fault> {
        self.engine.call(|it| Engine::call(it, (name, self.engine.entry), self.now, text, bytes))?
    }

    /// A script can replace `JSON`, so even what the prelude gives is doubted.
    fn ask<T: DeserializeOwned>(&self, name: &str, text: &str) -> Result<T, Fault> {
        let answer = self.call(name, text, None)?;
        serde_json::from_str(&answer)
            .map_err(|error| self.fault(Cause::Nonsense(error.to_string())))
    }

    fn warn(&self, text: &str) {
        self.engine.with(|instance| instance.log().write(Level::WARN, text));
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.call("close", "", None).ok();
    }
}

impl Service for Script {
    fn fault(&self, cause: Cause) -> Fault {
        self.engine.with(|instance| instance.fault(cause))
    }

    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        let problem = match self.call("snapshot", "", None) {
            Ok(state) if state == NO_STATE => return Ok(Vec::new()),
            Ok(state) if state.len() <= v1::MAX_SNAPSHOT => return Ok(state.into()),
            Ok(_) => format!("it has more than {} MiB", v1::MAX_SNAPSHOT >> 20),
            Err(Fault { cause: Cause::Exception(thrown), .. }) => thrown,
            Err(fault) => return Err(fault),
        };
        self.warn(&format!("`state` cannot be carried over: {problem}"));
        Ok(Vec::new())
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
        match self.open(&String::from_utf8_lossy(snapshot)) {
            Err(Fault { cause: Cause::Exception(thrown), .. }) => {
                self.warn(&format!("declined a snapshot, so starts afresh: {thrown}"));
                Ok(())
            }
            opened => opened.map(drop),
        }
    }
}

impl Operator for Script {
    fn process(&mut self, now: Time, given: &Samples) -> Result<(Samples, Option<Time>), Fault> {
        let mut out = Samples::default();
        self.now = now;
        for (row, value) in given.value.iter().enumerate() {
            let name = |column: &[u32]| &given.names[column[row] as usize];
            let reading =
                (name(&given.sensor), name(&given.quantity), millis(given.time[row]), value);
            let readings: Vec<(String, String, f64, f64)> =
                self.ask("process", &json!(reading).to_string())?;
            for (sensor, quantity, time, value) in readings {
                out.sensor.push(out.names.len() as u32);
                out.quantity.push(out.names.len() as u32 + 1);
                out.names.extend([sensor, quantity]);
                out.time.push((time * 1000.0).round() as i64);
                out.value.push(value);
            }
        }
        Ok((out, None))
    }

    /// Its state outlives an exception, so what came before that must not be given to it again.
    fn batch(&self) -> usize {
        1
    }
}

impl Decoder for Script {
    fn decode(
        &mut self,
        now: Time,
        topic: &str,
        payload: &[u8],
    ) -> Result<Result<String, String>, Fault> {
        self.now = now;
        let text = json!([topic, String::from_utf8_lossy(payload)]).to_string();
        let answer = self.call("decode", &text, Some(payload))?;
        let rejection =
            answer.starts_with('"').then(|| serde_json::from_str(&answer).unwrap_or_default());
        v1::decoder::checked(rejection.map_or(Ok(answer), Err)).map_err(|cause| self.fault(cause))
    }
}

impl Similarity for Script {
    fn place(&mut self, _: &Places) -> Result<(), Fault> {
        Ok(())
    }

    fn measure(&mut self, readings: &Readings, pass: Pass) -> Result<Keys, Fault> {
        let Readings { sensor, time, value } = readings;
        let rows = (0..value.len())
            .map(|row| (sensor[row], millis(time[row]), value[row], pass == Pass::Replay));
        self.now = time.last().map_or(self.now, |&time| Time::from_micros(time));
        let mut keys = Vec::new();
        for some in Vec::from_iter(rows).chunks(MEASURED_AT_ONCE) {
            keys.extend(self.ask::<Vec<(f64, f64, f64)>>("measure", &json!(some).to_string())?);
        }
        let (key, low, high) = keys.into_iter().collect();
        Ok(Keys { key, low, high })
    }

    fn refines(&self) -> bool {
        false
    }

    fn refine(&mut self, left: &Readings, _: &Readings) -> Result<Vec<u8>, Fault> {
        Ok(vec![1; left.value.len()])
    }
}
