//! An event stream read whole, as the HTML standard describes it.

use crate::json::without_bom;

#[derive(Debug, Default, PartialEq)]
pub struct Block {
    /// Absent if the block has no `data` line, or the stream ended before its blank line.
    pub data: Option<String>,
    /// Its other lines: the id, the name and comments.
    pub rest: Vec<String>,
}

/// The blocks of a stream, but for those with no line at all.
pub fn blocks(stream: &[u8]) -> Vec<Block> {
    let text = String::from_utf8_lossy(without_bom(stream));
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut blocks, mut lines) = (Vec::new(), Vec::new());
    for line in text.split_inclusive('\n') {
        match line {
            "\n" if lines.is_empty() => {}
            "\n" => blocks.push(block(lines.drain(..))),
            _ => lines.push(line.trim_end_matches('\n')),
        }
    }
    let rest = lines.into_iter().map(String::from).collect();
    blocks.push(Block { data: None, rest });
    blocks
}

fn block<'a>(lines: impl Iterator<Item = &'a str>) -> Block {
    let (mut data, mut rest) = (Vec::new(), Vec::new());
    for line in lines {
        match line.split_once(':').unwrap_or((line, "")) {
            ("data", value) => data.push(value.strip_prefix(' ').unwrap_or(value)),
            _ => rest.push(line.to_owned()),
        }
    }
    let data = (!data.is_empty()).then(|| data.join("\n"));
    Block { data, rest }
}

/// The texts in a response that may each hold a message or a batch.
pub fn texts(body: &[u8], is_sse: bool) -> Vec<Vec<u8>> {
    match is_sse {
        true => (blocks(body).into_iter())
            .filter_map(|block| Some(block.data?.into_bytes()))
            .collect(),
        false => vec![without_bom(body).to_vec()],
    }
}
