//! The gateway in between: passes an envelope on, and its answer back, and looks into neither.

use std::time::Duration;

use isotherm_core::overlay::SendError;
use serde_json::json;
use tokio::time::timeout;

use crate::api::{Packed, Problem, ProblemKind, Relayed, Reply};
use crate::links::commands::undeliverable;
use crate::runtime::RuntimeHandle;

/// How long an answer may take, and how often the way to its sender is checked meanwhile.
const PATIENCE: Duration = Duration::from_secs(30);
const CHECK_EVERY: Duration = Duration::from_millis(100);

pub(crate) async fn relay(runtime: RuntimeHandle, node: String, envelope: Packed) -> Reply {
    let to = node.clone();
    let mut answer =
        runtime.ask(move |it| it.links.commands.relay(&to, &envelope.0, &mut it.engine)).await??;
    let answered = async {
        loop {
            if let Ok(answer) = timeout(CHECK_EVERY, &mut answer).await {
                return Ok::<_, Problem>(answer.ok());
            }
            let nodes = runtime.ask(|it| it.engine.overlay.nodes()).await?;
            if !nodes.iter().any(|it| it.name == node && it.reachable) {
                return Err(undeliverable(SendError::Unreachable(node.clone())));
            }
        }
    };
    let answer = timeout(PATIENCE, answered).await.unwrap_or(Ok(None))?.ok_or_else(|| {
        Problem::new(ProblemKind::Unavailable, format!("the gateway {node:?} has not answered"))
    })?;
    Ok(json!(Relayed { answer: Packed(answer.into()) }))
}
