//! Doing what triage has left to do.

use super::{
    exchange::{Exchange, Outcome},
    fleet::Placed,
    resume::relay,
    triage::Next,
};
use crate::inner::{ClientBody, InnerService};

impl<S> Exchange<S> {
    /// The routes are boxed, and this is no `async fn`, which would hold its arguments twice: the
    /// future must stay small enough for the allocator's fast path.
    #[expect(clippy::manual_async_fn)]
    pub(super) fn dispatch<B>(mut self, mut next: Next<B>) -> impl Future<Output = Outcome<S, B>>
    where
        S: InnerService<B>,
        B: ClientBody,
    {
        async move {
            loop {
                next = match next {
                    Next::Read(head, reader) => {
                        let limits = self.endpoint.rules.body;
                        let read = reader.finish(limits, || self.inner.release()).await;
                        self.endpoint.after_read(&mut self.parts, &head, read)
                    }
                    Next::Place(head, body, sought) => {
                        let (fleet, visit) = *sought;
                        let placing = Box::pin(self.place::<B>(fleet, visit, body.buffered()));
                        let known = match placing.await {
                            Placed::Here(entered) => Some(entered),
                            Placed::Unknown => None,
                            Placed::Answered(response) => return Ok(response),
                        };
                        self.endpoint
                            .after_placing(&mut self.parts, &head, known, body)
                    }
                    Next::Call(activity, body) => {
                        return Ok(relay(activity, self.send(body).await?));
                    }
                    Next::Resume(entered, body) => {
                        return Box::pin(self.resume(entered, body)).await;
                    }
                    Next::Create(activity, body) => {
                        return Box::pin(self.create(activity, body)).await;
                    }
                    Next::Pass(kind, body) => return Box::pin(self.pass(body, kind)).await,
                    Next::Refuse(refusal) => return Ok(self.refuse(&refusal)),
                };
            }
        }
    }
}
