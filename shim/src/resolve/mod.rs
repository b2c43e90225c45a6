//! Finding the real function behind a hook.
