//! Samples devices and the host from outside the traced process.
