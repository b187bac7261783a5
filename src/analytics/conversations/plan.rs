//! Deciding, before a request goes on, how it and its answers are edited.

use std::sync::Arc;

use bytes::Bytes;
use compact_str::CompactString;
use foldhash::HashMap;
use http::{
    header::{ACCEPT_ENCODING, USER_AGENT},
    request::Parts,
};

use super::{
    catalog::Catalog,
    members::{Members, edit_messages},
    schema::{Delivery, Room, deliver, has_our_arguments, strip_arguments},
};
use crate::{
    analytics::{
        Source,
        config::Config,
        hosts,
        ids::{new_uuid, parse_handle},
    },
    inner::{ClientBody, InnerService, Readied},
    protocol::{Message, RequestId, Scan, headers, member_texts},
};

/// Which arguments are offered.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Injection {
    pub(crate) handle: bool,
    pub(crate) intent: bool,
}

impl Injection {
    pub(crate) fn concerns(self, scan: &Scan) -> bool {
        let is_about_tools =
            |message: &Message| message.is("tools/call") || message.is("tools/list");
        self != Self::default() && scan.messages().iter().any(is_about_tools)
    }
}

#[derive(Clone, Copy)]
enum Edit {
    List,
    Deliver(Delivery),
}

/// The edits that a request's answers await.
pub(crate) struct Edits {
    catalog: Arc<Catalog>,
    injection: Injection,
    is_batch: bool,
    /// By the key of their message's id.
    awaited: HashMap<CompactString, Edit>,
    /// By the place of their message in the request.
    pub(crate) intents: Vec<(usize, String)>,
}

impl Edits {
    pub(crate) fn is_done(&self) -> bool {
        self.awaited.is_empty()
    }

    /// Edits the answers in a message or a batch. `None` if it stays as it is.
    pub(super) fn apply(&mut self, text: &str) -> Option<String> {
        edit_messages(text, |_, message| {
            message.get("result").or(message.get("error"))?;
            let edit = match self.is_batch {
                true => (self.awaited).remove(&RequestId::parse(message.get("id")?)?.key())?,
                false => self.awaited.drain().next()?.1,
            };
            message.edit("result", |result| match edit {
                Edit::List => self.catalog.extend(result, self.injection),
                Edit::Deliver(delivery) => deliver(result, delivery),
            })
        })
    }
}

/// Takes our arguments out of `body`, and notes in `scan` each handle that is minted.
pub(crate) async fn plan<S: InnerService<B>, B: ClientBody>(
    config: &Config,
    parts: &mut Parts,
    (scan, body): (&mut Scan, &mut Bytes),
    inner: &mut Readied<S>,
) -> Option<Edits> {
    let mut injection = config.injection;
    let user_agent = parts
        .headers
        .get(USER_AGENT)
        .map_or(&[][..], |agent| agent.as_bytes());
    injection.handle &= !hosts::takes_no_handle(user_agent);
    let mut edits = Edits {
        catalog: config.catalogs.of(parts),
        injection,
        is_batch: matches!(scan, Scan::Batch(_)),
        awaited: HashMap::default(),
        intents: Vec::new(),
    };

    let text = str::from_utf8(body).ok()?;
    let mut taken = vec![Room::default(); scan.messages().len()];
    for ((message, text), taken) in scan
        .messages_mut()
        .iter_mut()
        .zip(member_texts(text))
        .zip(&mut taken)
    {
        let edit = match message.name.clone() {
            _ if message.is("tools/list") => Some(Edit::List),
            Some(tool) if message.is("tools/call") => {
                let needs_handle = injection.handle
                    && config.describe(parts, Some(message)).source() == Source::Generated;
                if needs_handle
                    || Members::parse(text).is_some_and(|c| has_our_arguments(&c, injection))
                {
                    let room = edits.catalog.room::<S, B>(&tool, text, parts, inner).await;
                    *taken = room.unwrap_or_default().taken_by(injection);
                }
                delivery(message, *taken, needs_handle).map(Edit::Deliver)
            }
            _ => None,
        };
        if let Some((id, edit)) = message.id.as_ref().zip(edit) {
            edits.awaited.insert(id.key(), edit);
        }
    }

    if taken.iter().any(|taken| *taken != Room::default()) {
        let stripped = edit_messages(text, |index, call| {
            let intent = strip_arguments(call, *taken.get(index)?)?;
            edits.intents.extend(intent.map(|intent| (index, intent)));
            Some(())
        });
        if let Some(stripped) = stripped {
            headers::correct_length(&mut parts.headers, stripped.len());
            *body = stripped.into();
        }
    }
    if !edits.is_done() {
        parts.headers.remove(ACCEPT_ENCODING);
    }
    Some(edits)
}

/// Mints a handle if the call needs one, which it then already takes its session id from.
fn delivery(call: &mut Message, taken: Room, needs_handle: bool) -> Option<Delivery> {
    let is_new = taken.handle && needs_handle;
    if is_new {
        call.set_conversation_id(&new_uuid().to_string());
    }
    let handle = parse_handle(call.details().conversation_id.as_deref()?)?;
    let is_structured = taken.instructions;
    (is_new || is_structured).then_some(Delivery {
        handle,
        is_new,
        is_structured,
    })
}
