//! Inputs to records in time order.
