/// Finds the lines in a stream of bytes, in bounded memory. A line past the bound is skipped.
pub(crate) struct Lines {
    partial: Vec<u8>,
    limit: usize,
    is_skipping: bool,
}

impl Lines {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            partial: Vec::new(),
            limit,
            is_skipping: false,
        }
    }

    /// Visits each line of text that `bytes` completes, unless it is blank.
    pub(crate) fn push(&mut self, mut bytes: &[u8], mut visit: impl FnMut(&str)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let mut line = &bytes[..end];
            bytes = &bytes[end + 1..];
            let joined;
            if !self.partial.is_empty() {
                self.hold(line);
                joined = std::mem::take(&mut self.partial);
                line = &joined;
            }
            if !std::mem::take(&mut self.is_skipping)
                && line.len() <= self.limit
                && let Ok(text) = str::from_utf8(line.trim_ascii())
                && !text.is_empty()
            {
                visit(text.trim_start_matches('\u{feff}'));
            }
        }
        self.hold(bytes);
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.is_skipping |= self.partial.len() + bytes.len() > self.limit;
        match self.is_skipping {
            true => self.partial = Vec::new(),
            false => self.partial.extend_from_slice(bytes),
        }
    }
}
