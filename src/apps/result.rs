//! A tool's result as a widget gets it.

use rmcp::model::CallToolResult;
use serde_json::Value;

const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";

/// Leaves out what the modern era adds to every result, so that a widget cannot tell the eras apart.
pub(super) fn for_widget(mut result: CallToolResult) -> serde_json::Result<Value> {
    result.result_type = None;
    (result.meta).take_if(|meta| meta.remove(SERVER_INFO).is_some() && meta.is_empty());
    let mut result = serde_json::to_value(result)?;
    let blocks = result.get_mut("content").and_then(Value::as_array_mut);
    for block in blocks.into_iter().flatten() {
        // rmcp holds it as an `f32`, which would widen 0.8 to 0.800000011920929.
        if let Some(priority) = block.pointer_mut("/annotations/priority")
            && let Some(widened) = priority.as_f64()
        {
            *priority = (widened as f32).to_string().parse()?;
        }
    }
    Ok(result)
}
