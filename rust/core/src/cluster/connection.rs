//! Round trips from the coordinator to all the shards.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::messages::{Request, decode_reply, encode, failed};
use crate::data::SampleId;
use crate::error::{Error, Result};
use crate::runtime::Context;

/// The longest wait before a look for Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Carries messages between the coordinator and every [`Shard`](super::Shard).
///
/// It may at any time replace a shard that is lost with a new one on the same rows, and pass the
/// request to that. The fit then goes on from its current coefficients.
pub trait Transport: Sync {
    /// Starts to deliver one request to each shard, in order.
    fn send(&self, requests: Vec<Vec<u8>>) -> Result<()>;

    /// All the replies in the same order, or `None` if they do not come within about `wait`.
    fn receive(&self, wait: Duration) -> Result<Option<Vec<Vec<u8>>>>;
}

/// A transport, with each shard's ids.
pub(super) struct Connection<'a> {
    /// For one round trip at a time. One that fails takes it, since replies may still be on their way.
    transport: Mutex<Option<&'a dyn Transport>>,
    pub spans: Vec<Range<SampleId>>,
}

impl<'a> Connection<'a> {
    pub fn new(transport: &'a dyn Transport, shard_rows: &[usize]) -> Self {
        let spans = shard_rows.iter().scan(0, |end, &rows| {
            *end += rows;
            Some(SampleId::from(*end - rows)..SampleId::from(*end))
        });
        Self { transport: Mutex::new(Some(transport)), spans: spans.collect() }
    }

    /// One round trip. Shards watch the deadline themselves, so that none is left with a reply to give.
    pub fn ask<A: DeserializeOwned>(
        &self,
        request: impl FnMut(&Range<SampleId>) -> Request,
        context: Context<'_>,
    ) -> Result<Vec<A>> {
        let requests = self.spans.iter().map(request).map(|request| encode(&request));
        let requests = requests.collect::<Result<_>>()?;
        let mut turn = self.transport.lock().unwrap_or_else(PoisonError::into_inner);
        let transport = turn.take().ok_or(Error::Interrupted)?;
        transport.send(requests)?;
        let replies = loop {
            context.until(None).check()?;
            if let Some(replies) = transport.receive(POLL_INTERVAL)? {
                break replies;
            }
        };
        *turn = Some(transport);
        drop(turn);
        if replies.len() != self.spans.len() {
            return Err(failed("the transport must give one reply for each shard"));
        }
        let replies: Vec<Result<A>> = replies.iter().map(|reply| decode_reply(reply)).collect();
        if replies.iter().any(|reply| matches!(reply, Err(Error::ShardLost))) {
            return Err(Error::ShardLost);
        }
        replies.into_iter().collect()
    }
}

/// The places of the increasing `ids` that lie in `span`.
pub(super) fn within(ids: &[SampleId], span: &Range<SampleId>) -> Range<usize> {
    ids.partition_point(|&id| id < span.start)..ids.partition_point(|&id| id < span.end)
}
