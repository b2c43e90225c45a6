//! The peak, the steps and the scopes.
