//! The demo's root gateway, whose status also says how the hall is being played.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use isotherm_node::api::{Backend, Lines, Problem, Request, Stream, Written, read};
use isotherm_node::history::History;

use super::{SharedField, lock};

pub(super) struct Shown {
    pub(super) root: Arc<dyn Backend>,
    pub(super) field: SharedField,
}

impl Backend for Shown {
    fn call(&self, request: Request) -> BoxFuture<'static, Written> {
        if request != Request::Status {
            return self.root.call(request);
        }
        let (status, field) = (self.root.call(request), self.field.clone());
        Box::pin(async move {
            let status = read(&status.await?)?;
            lock(&field).playback().added_to(status)
        })
    }

    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>> {
        self.root.open(stream)
    }

    fn history(&self) -> BoxFuture<'static, Result<History, Problem>> {
        self.root.history()
    }
}
