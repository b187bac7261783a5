//! One pass over a POST body.

use super::{
    Message, RequestId, batch_members,
    json::{Object, Raw, fields},
};

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// What a body holds. As a request extension, it saves the next layer a second pass.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scan {
    Single(Message),
    Batch(Vec<Message>),
    Failed(Box<ScanError>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ScanError {
    /// Not JSON text.
    Unreadable(String),
    /// JSON that we and the inner service might read differently, or too much of it.
    Invalid(String, Option<RequestId>),
}

impl Scan {
    pub(crate) fn of(body: &[u8]) -> Self {
        Self::parse(body.strip_prefix(BOM).unwrap_or(body))
            .unwrap_or_else(|error| Self::Failed(Box::new(error)))
    }

    fn parse(body: &[u8]) -> Result<Self, ScanError> {
        let text = simdutf8::compat::from_utf8(body)
            .map_err(|error| ScanError::Unreadable(format!("the body is not UTF-8: {error}")))?;
        let scan = match batch_members(text) {
            None => Message::parse(text).map(Self::Single),
            Some(members) => members.and_then(|members| {
                let messages = members.iter().map(|member| Message::parse(member.get()));
                messages.collect::<Result<_, _>>().map(Self::Batch)
            }),
        };
        scan.map_err(|error| ScanError::new(text, &error))
    }

    #[inline]
    pub(crate) fn messages(&self) -> &[Message] {
        match self {
            Self::Single(message) => std::slice::from_ref(message),
            Self::Batch(messages) => messages,
            Self::Failed(_) => &[],
        }
    }

    pub(crate) fn messages_mut(&mut self) -> &mut [Message] {
        match self {
            Self::Single(message) => std::slice::from_mut(message),
            Self::Batch(messages) => messages,
            Self::Failed(_) => &mut [],
        }
    }

    #[inline]
    pub(crate) fn error(&self) -> Option<&ScanError> {
        match self {
            Self::Failed(error) => Some(error),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn initialize(&self) -> Option<&Message> {
        self.messages().iter().find(|m| m.is("initialize"))
    }

    /// The id by which to find the answer to `initialize` among a batch's answers.
    pub(crate) fn initialize_member(&self) -> Option<&RequestId> {
        let is_batch = matches!(self, Self::Batch(_));
        self.initialize().filter(|_| is_batch)?.id.as_ref()
    }

    /// The message that speaks for the whole request.
    #[inline]
    pub(crate) fn leader(&self) -> Option<&Message> {
        match self {
            Self::Single(message) => Some(message),
            _ => self.initialize().or(self.messages().first()),
        }
    }

    /// The id that a refusal echoes. A batch has none.
    pub(crate) fn id(&self) -> Option<&RequestId> {
        match (self, self.error()) {
            (Self::Single(message), _) => message.id.as_ref(),
            (_, Some(ScanError::Invalid(_, id))) => id.as_ref(),
            _ => None,
        }
    }
}

impl ScanError {
    fn new(text: &str, error: &serde_json::Error) -> Self {
        fields! {
            struct OnlyId<'a> {
                "id" => id: Raw<'a>,
            }
        }

        if text.trim_ascii().is_empty() {
            Self::Unreadable("the body is empty".to_owned())
        } else if error.is_data() {
            let mut only = Object::<OnlyId<'_>>::default();
            let id = only
                .read(text)
                .ok()
                .and_then(|only| RequestId::new(only.id));
            Self::Invalid(error.to_string(), id)
        } else {
            Self::Unreadable(format!("the body is not JSON: {error}"))
        }
    }
}
