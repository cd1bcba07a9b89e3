//! The collective algorithms, and the tools that check them.

mod builtin;
