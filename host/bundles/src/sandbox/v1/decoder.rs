//! Carries a decoder's calls across the sandbox.

use isotherm_core::Time;
use isotherm_core::service::{Cause, Decoder, Fault};

use super::exports::decoder as wit;
use super::no_imports;
use crate::Binding;
use crate::sandbox::{Instance, Sandbox, StartError};
use crate::text::printable;

/// The most JSON that one message may give, in bytes.
const MAX_DECODED: usize = 1 << 20;

pub(in crate::sandbox) fn start(
    sandbox: &Sandbox,
    binding: &Binding,
) -> Result<impl Decoder + use<>, StartError> {
    let mut instance =
        sandbox.instantiate(binding, (), no_imports, |store, linked, instance| {
            wit::GuestIndices::new(linked)?.load(store, instance)
        })?;
    instance.start(|it, store, parameters| it.call_start(store, parameters))?;
    Ok(instance)
}

/// An answer that is fit to be handed on.
pub(in crate::sandbox) fn checked(
    answer: Result<String, String>,
) -> Result<Result<String, String>, Cause> {
    match answer {
        Ok(json) if json.len() > MAX_DECODED => Err(Cause::Nonsense(format!(
            "more than {} MiB of JSON for one message",
            MAX_DECODED >> 20
        ))),
        answer => Ok(answer.map_err(|reason| printable(&reason))),
    }
}

impl Decoder for Instance<wit::Guest> {
    fn decode(
        &mut self,
        _: Time,
        topic: &str,
        payload: &[u8],
    ) -> Result<Result<String, String>, Fault> {
        let answer = self.call(|it, store| it.call_decode(store, topic, payload))?;
        checked(answer).map_err(|cause| self.fault(cause))
    }
}

super::stateful!(wit::Guest);
