//! The demo's root gateway, but with each sensor described by the gateway that owns it.
//!
//! A gateway hears only those of its neighbours' readings that its queries ask for, so by itself
//! the root could show the hot sensors at the ends of the hall and not the cool ones.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use isotherm_node::history::History;
use serde_json::Value;

use super::{SharedField, lock};
use isotherm_node::api::{Backend, Lines, Problem, Reply, Request, Stream};

#[derive(Clone)]
pub(super) struct WholeSite {
    pub(super) root: Arc<dyn Backend>,
    pub(super) children: Vec<Arc<dyn Backend>>,
    pub(super) field: SharedField,
}

impl WholeSite {
    /// Each gateway's answer.
    fn ask_all(&self, request: &Request) -> impl Future<Output = Vec<Reply>> + use<> {
        let gateways = self.children.iter().chain([&self.root]);
        let calls = Vec::from_iter(gateways.map(|gateway| gateway.call(request.clone())));
        futures_util::future::join_all(calls)
    }

    async fn answer(self, request: Request) -> Reply {
        match request {
            Request::Status => {
                let status = self.root.call(request).await?;
                Ok(lock(&self.field).playback().added_to(status))
            }
            Request::Sensors => {
                let lists: Result<Vec<_>, _> = self.ask_all(&request).await.into_iter().collect();
                let mut own = Vec::from_iter(lists?.into_iter().flat_map(items));
                own.retain(|sensor| sensor["source"] != "remote");
                own.sort_by(|a, b| a["id"].as_str().cmp(&b["id"].as_str()));
                Ok(own.into())
            }
            Request::Recent { .. } => {
                // The owner has every reading, and the others some at most.
                let length = |reply: &Reply| Some(reply.as_ref().ok()?.as_array()?.len());
                let replies = self.ask_all(&request).await;
                replies.into_iter().max_by_key(length).unwrap_or(Ok(Value::Null))
            }
            _ => self.root.call(request).await,
        }
    }
}

fn items(list: Value) -> Vec<Value> {
    if let Value::Array(items) = list { items } else { Vec::new() }
}

impl Backend for WholeSite {
    fn call(&self, request: Request) -> BoxFuture<'static, Reply> {
        match request.is_read_only() {
            true => Box::pin(self.clone().answer(request)),
            // A change must go on even if its future is never polled.
            false => self.root.call(request),
        }
    }

    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>> {
        self.root.open(stream)
    }

    fn history(&self) -> BoxFuture<'static, Result<History, Problem>> {
        self.root.history()
    }
}
