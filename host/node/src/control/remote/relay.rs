//! The gateway in between: passes an envelope on, and its answer back, and looks into neither.

use std::time::Duration;

use isotherm_core::overlay::SendError;
use tokio::time::timeout;

use crate::api::{Packed, Problem, ProblemKind, Relayed, Written, write};
use crate::links::commands::undeliverable;
use crate::runtime::RuntimeHandle;

/// How long an answer may take, and how often the way to its sender is checked meanwhile.
const PATIENCE: Duration = Duration::from_secs(30);
const CHECK_EVERY: Duration = Duration::from_millis(100);

pub(crate) async fn relay(runtime: RuntimeHandle, node: String, envelope: Packed) -> Written {
    let answer = exchange(&runtime, &node, envelope.0.into()).await?;
    write(Relayed { answer: Packed(answer.into()) })
}

/// Sends an envelope to `node`, and gives its answer.
pub(super) async fn exchange(
    runtime: &RuntimeHandle,
    node: &str,
    envelope: Vec<u8>,
) -> Result<Vec<u8>, Problem> {
    let to = node.to_owned();
    let mut answer =
        runtime.ask(move |it| it.links.commands.relay(&to, &envelope, &mut it.engine)).await??;
    let answered = async {
        loop {
            if let Ok(answer) = timeout(CHECK_EVERY, &mut answer).await {
                return Ok::<_, Problem>(answer.ok());
            }
            let nodes = runtime.ask(|it| it.engine.overlay.nodes()).await?;
            if !nodes.iter().any(|it| it.name == node && it.responsive) {
                return Err(undeliverable(SendError::Unreachable(node.to_owned())));
            }
        }
    };
    timeout(PATIENCE, answered).await.unwrap_or(Ok(None))?.ok_or_else(|| {
        Problem::new(ProblemKind::Unavailable, format!("the gateway {node:?} has not answered"))
    })
}
