//! What the fuzz targets share: a way through the layers, and plain models to compare them with.

pub mod json;
pub mod rig;
pub mod sse;
