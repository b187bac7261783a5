use std::mem;

use bytes::Bytes;

/// Joins frames. The usual body of one frame is never copied.
#[derive(Default)]
pub(super) struct Gather {
    only: Bytes,
    joined: Vec<u8>,
}

impl Gather {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.only.len() + self.joined.len()
    }

    #[inline]
    pub(super) fn push(&mut self, frame: Bytes) {
        if self.len() == 0 {
            self.only = frame;
        } else {
            self.joined.extend_from_slice(&mem::take(&mut self.only));
            self.joined.extend_from_slice(&frame);
        }
    }

    #[inline]
    pub(super) fn take(&mut self) -> Bytes {
        if self.joined.is_empty() {
            mem::take(&mut self.only)
        } else {
            mem::take(&mut self.joined).into()
        }
    }
}
