//! Observers and pure models that the Device family and its views share.
