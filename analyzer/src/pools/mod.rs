//! The observed pool, and what-if.
